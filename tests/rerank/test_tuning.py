import torch

from dr4sr.config.diversity import RerankConfig
from dr4sr.evaluation.diversity import list_metrics
from dr4sr.rerank.dpp import RbfDpp
from dr4sr.rerank.tuning import Trial, grid, most_diverse, sweep


def test_the_most_diverse_setting_within_the_budget_wins():
    rows = [(0.2, 0.49, 2), (0, 0.5, 1), (0.4, 0.48, 3), (0.6, 0.4, 4)]
    trials = [Trial(RerankConfig(strength=s), {"ndcg": n, "spread": d}) for s, n, d in rows]
    chosen = [most_diverse(trials, loss, "ndcg", "spread") for loss in (0, 0.03, 0.05, 1)]
    assert [trial.config.strength for trial in chosen] == [0, 0.2, 0.4, 0.6]


def test_the_grid_search_finds_a_kernel_that_separates_copies():
    features, candidates = torch.eye(2)[[0, 0, 1]], torch.tensor([[0, 1, 2]])
    configs = grid("dpp-rbf", RerankConfig())
    assert len({(config.alpha, config.sigma) for config in configs}) == 6
    trials = sweep(
        RbfDpp(features),
        configs,
        candidates,
        torch.tensor([[3.0, 2, 1]]),
        2,
        lambda lists: list_metrics(lists, torch.tensor([0]), features),
    )
    assert trials[0].metrics["mean_distance@2"] == 0
    assert most_diverse(trials, 0, "ndcg@2", "mean_distance@2").metrics["mean_distance@2"] == 1
