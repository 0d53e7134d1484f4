"""What every re-ranker promises."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from dr4sr.config.diversity import DeepKernelConfig, DiversifyConfig, DppNetConfig, RerankConfig
from dr4sr.config.schedule import Schedule
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.rerank.base import standardise
from dr4sr.rerank.deep_kernel import DeepKernel
from dr4sr.rerank.dppnet import DppNet
from dr4sr.rerank.plain import diversify, learn_reranker
from dr4sr.rerank.registry import RERANKERS, build_reranker, selected_methods


@pytest.fixture
def problem():
    torch.manual_seed(0)
    return normalize(torch.randn(60, 8)), torch.rand(6, 60).topk(25).indices, torch.randn(6, 25)


@pytest.fixture(params=[*((name, 1.0) for name in RERANKERS), ("dpp-rbf", 3.0)], ids=str)
def build(request):
    method, alpha = request.param
    torch.manual_seed(0)
    networks = {"dpp-deep": DeepKernel(8, DeepKernelConfig()), "dppnet": DppNet(DppNetConfig())}
    categories = Sequences.from_lists([[item % 5, 5 + item % 3][: item % 4] for item in range(60)])
    return lambda features, **settings: build_reranker(
        method, features, RerankConfig(alpha=alpha, **settings), networks.get(method), categories
    )


@pytest.mark.parametrize("strength", [0, 1e-7])
def test_no_strength_is_plain_sorting(build, problem, strength):
    features, candidates, scores = problem
    best = scores.topk(8)
    ranked = build(features, strength=strength)(candidates, scores, 8)
    assert ranked.items.equal(candidates.gather(1, best.indices))
    assert ranked.scores.equal(best.values)


def test_the_picks_are_sorted_by_score_unless_there_is_a_window(build, problem):
    features, candidates, scores = problem
    picked, ranked, windowed = (
        build(features, strength=0.9, **settings)(candidates, scores, 8)
        for settings in ({"sort": False}, {}, {"window": 9})
    )
    order = picked.scores.argsort(descending=True)
    assert ranked.items.equal(picked.items.gather(1, order))
    assert not ranked.items.equal(picked.items)
    assert windowed.items.equal(picked.items)


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e200, 0), (0.01, 1e6), (7, -300)])
def test_the_strength_ignores_scale_and_offset(build, problem, scale, offset):
    features, candidates, scores = problem
    reranker = build(features, strength=0.9)
    moved = reranker(candidates, scores.double() * scale + offset, 8)
    assert moved.items.equal(reranker(candidates, scores, 8).items)


@pytest.mark.parametrize("window", [None, 3])
@pytest.mark.parametrize("strength", [0.6, 1])
def test_unavailable_slots_are_as_if_absent(build, problem, strength, window):
    features, candidates, scores = problem
    reranker = build(features, strength=strength, window=window)
    expected = reranker(candidates[:, 10:], scores[:, 10:], 8)
    scores[:, :10], candidates[:, :5] = -math.inf, 999
    assert reranker(candidates, scores, 8).items.equal(expected.items)


@pytest.mark.parametrize("strength", [0, 0.5, 1])
def test_a_list_that_runs_out_is_padded(build, problem, strength):
    features, candidates, scores = problem
    scores[0], scores[1, 1:], scores[2, 3:] = -math.inf, -math.inf, -math.inf
    ranked = build(features, strength=strength)(candidates, scores, 30)
    for user, count in enumerate([0, 1, 3, 25]):
        assert sorted(ranked.items[user, :count]) == sorted(candidates[user, :count])
        assert (ranked.items[user, count:] == -1).all()
        assert (ranked.scores[user, count:] == -math.inf).all()


@pytest.mark.parametrize("window", [None, 1, 3])
def test_duplicates_and_tied_scores_give_a_full_list(build, problem, window):
    features, candidates, scores = problem
    scores[0] = 4
    reranker = build(features[torch.arange(60) % 2], strength=0.8, window=window)
    for items, pool in zip(reranker(candidates, scores, 12).items, candidates, strict=True):
        assert len(set(items.tolist()) & set(pool.tolist())) == 12


@pytest.mark.parametrize("method", ["mmr", "mmr-max", "dpp", "dpp-rbf"])
def test_diversify_passes_over_a_near_copy(method):
    embeddings = np.array([[5, 0], [5, 0.1], [0, 2], [-1, 0]])
    ranked = diversify([3, 2.9, 2.5, -np.inf], embeddings, 2, method, strength=0.9)
    assert ranked.items.tolist() == [0, 2]
    assert ranked.scores.tolist() == [3, 2.5]


@pytest.mark.parametrize("labels", [["tea", "tea", "cup"], [[4, 5], [5, 4], [6]]])
def test_diversify_takes_labels_as_categories(labels):
    assert diversify([3, 2, 1], None, 2, categories=labels, strength=0.9).items.tolist() == [0, 2]


def test_the_settings_name_every_method():
    assert selected_methods(DiversifyConfig(("all",)), True) == list(RERANKERS)


def test_a_learned_method_is_a_plain_function_too(monkeypatch):
    spec = RERANKERS["dpp-deep"]
    learner = replace(spec.learner, schedule=Schedule(round_steps=2, max_rounds=1))
    monkeypatch.setitem(RERANKERS, "dpp-deep", replace(spec, learner=learner))
    torch.manual_seed(0)
    scores, embeddings = torch.randn(8, 12), torch.randn(12, 4)
    with pytest.raises(UserError, match="engaged"):
        learn_reranker(scores, embeddings, "dpp-deep")
    network = learn_reranker(scores, embeddings, "dpp-deep", [[0, 1]] * 8)
    lists = diversify(scores, embeddings, 5, "dpp-deep", network=network, strength=0.9).items
    assert lists[:, 0].equal(scores.argmax(1))
    assert not lists.equal(scores.topk(5).indices)


@pytest.mark.parametrize("window", [None, 3])
@pytest.mark.parametrize(("method", "distance"), [("mmr", np.mean), ("mmr-max", np.min)])
def test_mmr_equals_its_definition(problem, method, distance, window):
    features, candidates, scores = problem
    reranker = build_reranker(method, features, RerankConfig(0.8, window=window, sort=False))
    lists = reranker(candidates, scores, 7).items.tolist()
    distances = (1 - features @ features.T).numpy()
    for actual, items, values in zip(lists, candidates.tolist(), scores.numpy(), strict=True):
        left = dict(zip(items, (values - values.mean()) / values.std(), strict=True))
        for step, item in enumerate(actual):
            near = actual[:step][-2:] if window else actual[:step]
            gains = {
                i: 0.2 * q + 0.8 * distance(distances[i, near] if near else 0)
                for i, q in left.items()
            }
            assert item == max(gains, key=gains.get)
            del left[item]


def test_standardise_leaves_out_unavailable_scores():
    scores = torch.tensor([[1, -math.inf, 5], [2, 2, 2]])
    assert standardise(scores).tolist() == [[-1, -math.inf, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "ddp"}, "Unknown diversity method"),
        ({"method": "dppnet"}, "needs a trained DppNet"),
        ({"strength": 1.5}, "from 0 to 1"),
        ({"window": 0}, "at least 1"),
        ({"strenght": 1}, "Did you mean 'strength'"),
        ({"k": 0}, "at least 1"),
        ({"scores": [1, math.nan, 2]}, "NaN"),
        ({"scores": [1, 2]}, "features of 3 items"),
        ({"embeddings": np.full((3, 2), np.nan)}, "finite"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(UserError, match=message):
        diversify(**{"scores": [1, 2, 3], "embeddings": np.eye(3), "k": 2} | arguments)
