"""The three tasks, each on data whose right answer is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from dr4sr.config.diversity import (
    DeepKernelConfig,
    DiversityKernelConfig,
    DppNetConfig,
    RerankConfig,
)
from dr4sr.data.sequences import Sequences
from dr4sr.dpp.kernels import ShiftedCosine, similarity_matrix
from dr4sr.dpp.likelihood import k_log_likelihood
from dr4sr.dpp.sampling import members, sample_k_dpp
from dr4sr.errors import UserError
from dr4sr.rerank import deep_kernel, diversity_kernel, dppnet
from dr4sr.rerank.registry import build_reranker
from dr4sr.training.loop import fit


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_the_deep_kernel_learns_which_items_exclude_each_other():
    # Each user engages with one of items 0–2 and one of 3–5. The features do not show this.
    features, candidates = torch.eye(6), torch.arange(6).expand(256, 6)
    engaged = Sequences.from_lists((torch.randint(3, (256, 2)) + torch.tensor([0, 3])).tolist())
    scores = torch.randn(256, 6)
    task = deep_kernel.DeepKernelTask(
        features, candidates, scores, engaged, DeepKernelConfig(batch_size=64)
    )
    fit(task, deep_kernel.SCHEDULE, seed=0)
    reranker = build_reranker("dpp-deep", features, RerankConfig(strength=0.5), task.network)
    groups = reranker(candidates, scores, 2).items // 3
    assert (groups[:, 0] != groups[:, 1]).all()


def test_the_deep_kernel_refuses_to_learn_from_nothing():
    with pytest.raises(UserError, match="nothing to learn"):
        deep_kernel.DeepKernelTask(
            torch.eye(3),
            torch.tensor([[1, 2, -1]]),
            torch.tensor([[1, 2, -torch.inf]]),
            Sequences.from_lists([[0]]),
            DeepKernelConfig(),
        )


def test_dppnet_draws_sets_about_as_likely_as_exact_ones():
    features = normalize(torch.eye(8)[torch.arange(80) % 4] + 0.1 * torch.randn(80, 8))
    candidates = torch.rand(600, 80).topk(16).indices
    candidates[0, 1:], candidates[1, 3:] = -1, -1
    task = dppnet.DppNetTask(features, candidates[:128], DppNetConfig(length=5))
    fit(task, replace(dppnet.SCHEDULE, max_rounds=2), seed=0)
    vectors = features[candidates[128:]]
    ensemble = similarity_matrix(vectors.double(), ShiftedCosine())
    draws = (
        sample_k_dpp(ensemble, 4),
        task.network.sample(vectors, 4),
        torch.rand(472, 16).topk(4)[1],
    )
    exact, learned, uniform = (k_log_likelihood(ensemble, members(d, 16)).mean() for d in draws)
    assert members(draws[1], 16).sum() == 472 * 4
    assert abs(exact - learned) < 0.35 * (exact - uniform)


def test_a_diverse_set_comes_from_one_history_and_repeats_no_category():
    train = Sequences.from_lists([[0, 1, 0, 2], [0, 1], [], [4, 5, 5], [0, 2, 3, 4, 5]])
    categories = Sequences.from_lists([[0], [0], [1], [2], [], []])
    rng = np.random.default_rng(0)
    for _ in range(10):
        first, second, third = map(set, diversity_kernel.diverse_sets(train, categories, 3, rng))
        assert first in ({0, 2, -1}, {1, 2, -1})
        assert second == {4, 5, -1}
        assert len(third & {0, 2, 3, 4, 5}) == 3


@pytest.mark.parametrize("use_categories", [False, True])
def test_the_diversity_kernel_makes_substitutes_similar(use_categories):
    # Each user has one item from each of three groups.
    groups = torch.arange(12) // 4
    train = Sequences.from_lists((torch.randint(4, (400, 3)) + torch.tensor([0, 4, 8])).tolist())
    categories = Sequences.from_lists(groups[:, None].tolist())
    config = DiversityKernelConfig(width=8, use_categories=use_categories, batch_size=100)
    task = diversity_kernel.DiversityKernelTask(train, 12, categories, config)
    fit(task, replace(diversity_kernel.SCHEDULE, learning_rate=0.05, max_rounds=15), seed=0)
    kernel, same = (task.vectors() @ task.vectors().T).abs(), groups[:, None] == groups
    torch.testing.assert_close(kernel.diagonal(), torch.ones(12))
    assert kernel[same].mean() > 0.8
    assert kernel[~same].mean() < 0.3
