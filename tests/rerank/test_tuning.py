import torch

from dr4sr.config.diversity import RerankConfig
from dr4sr.evaluation.diversity import list_metrics
from dr4sr.rerank.dpp import RbfDpp
from dr4sr.rerank.tuning import Trial, grid, most_diverse, search


def test_the_most_diverse_setting_within_the_budget_wins():
    rows = [(0.2, 0.49, 2), (0, 0.5, 1), (0.4, 0.48, 3), (0.6, 0.4, 4)]
    trials = [Trial(RerankConfig(strength=s), {"ndcg": n, "diversity": d}) for s, n, d in rows]
    chosen = [most_diverse(trials, loss, "ndcg", "diversity") for loss in (0, 0.03, 0.05, 1)]
    assert [trial.config.strength for trial in chosen] == [0, 0.2, 0.4, 0.6]


def test_the_grid_search_finds_a_kernel_that_separates_copies():
    features, candidates = torch.eye(2)[[0, 0, 1]], torch.tensor([[0, 1, 2]])
    configs = grid("dpp-rbf", RerankConfig())
    assert len({(config.alpha, config.sigma) for config in configs}) == 6

    def measure(config):
        lists = RbfDpp(features, config)(candidates, torch.tensor([[3.0, 2, 1]]), 2).items
        return list_metrics(lists, torch.tensor([0]), features)

    trials = search(configs, measure, "ndcg@2", "mean_distance@2")
    assert trials[0].metrics["mean_distance@2"] == 0
    assert most_diverse(trials, 0, "ndcg@2", "mean_distance@2").metrics["mean_distance@2"] == 1


def test_the_search_bisects_to_the_budget_and_stops_early():
    def measure(config):
        return {"ndcg": 1 - config.strength**2, "diversity": config.strength}

    trials = search(grid("dpp", RerankConfig()), measure, "ndcg", "diversity", max_loss=0.07)
    assert max(trial.config.strength for trial in trials) == 0.4
    assert 0 <= 0.07**0.5 - most_diverse(trials, 0.07, "ndcg", "diversity").config.strength < 0.0125
