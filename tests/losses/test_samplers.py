import math

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from dr4sr.config.schema import LossConfig
from dr4sr.data.batch import Batch
from dr4sr.data.examples import Examples
from dr4sr.data.sequences import Sequences
from dr4sr.losses.hinge import HingeLoss
from dr4sr.losses.registry import build_loss
from dr4sr.losses.samplers import (
    Popularity,
    Sampler,
    TwoStage,
    build_sampler,
    orthogonality_penalty,
)
from dr4sr.losses.softmax import SoftmaxLoss
from dr4sr.models.metric.distance import Distance
from dr4sr.models.model import ItemTable
from dr4sr.models.similarity import Dot
from tests.padded import assert_same_function

COUNTS = np.array([9, 1, 4, 0, 25, 2, 7, 16, 3, 5, 12, 6])
ITEMS = len(COUNTS)
SEQUENCES = Sequences.from_lists([[0, 1, 2], [7, 8]])
BATCH = Batch(SEQUENCES, examples=Examples.next_items(SEQUENCES, np.zeros(2, np.int64)))
KNOWN = [[0, 1, 2], [0, 1, 2], [7, 8]]


@pytest.fixture
def vectors():
    torch.manual_seed(0)
    return torch.randn(ITEMS, 6, dtype=torch.float64)


def assert_frequencies(drawn, weights):
    expected = np.array(weights) / sum(weights)
    found = np.bincount(drawn, minlength=ITEMS) / len(drawn)
    # The last term is for the first stage's own noise.
    errors = 4 * np.sqrt(expected * (1 - expected) / len(drawn)) + 0.03 * expected
    assert (np.abs(found - expected) <= errors).all(), (found, expected)


def second_stage(vectors, target, known, cap):
    weights = []
    for item in range(ITEMS):
        cosine = float(torch.cosine_similarity(vectors[item], vectors[target], 0))
        near = cosine > 0 and item not in known
        weight = min((1 - cosine**2) ** ((3 - 6) / 2), cap or math.inf) if near else 0
        weights.append(max(COUNTS[item], 1) * weight)
    return np.array(weights) / sum(weights)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_popular_negatives_follow_a_power_of_their_counts(vectors, power):
    sampler, weights = Popularity(COUNTS, power), [max(n, 1) ** power for n in COUNTS]
    assert_frequencies(sampler.shared(BATCH, ItemTable(vectors), 20_000), weights)
    for drawn, known in zip(sampler.own(BATCH, ItemTable(vectors), 20_000), KNOWN, strict=True):
        assert_frequencies(drawn, [w * (item not in known) for item, w in enumerate(weights)])


@pytest.mark.parametrize("cap", [None, 1.2])
def test_two_stage_negatives_follow_their_formula(vectors, cap):
    sampler, table = TwoStage(COUNTS, 1, 400_000, max_weight=cap), ItemTable(vectors)
    expected = [second_stage(vectors, *pair, cap) for pair in zip([1, 2, 8], KNOWN, strict=True)]
    for drawn, weights in zip(sampler.own(BATCH, table, 20_000), expected, strict=True):
        assert_frequencies(drawn, weights)
    assert_frequencies(sampler.shared(BATCH, table, 20_000), sum(expected))


def test_by_default_two_stage_ignores_popularity_and_caps_a_duplicate_of_the_target():
    torch.manual_seed(0)
    vectors = torch.eye(64)[:ITEMS] + 0.002
    vectors[10] = vectors[1]
    sampler = build_sampler(LossConfig(negatives="two-stage", candidates=400_000), COUNTS)
    drawn = sampler.own(BATCH, ItemTable(vectors), 20_000)[0]
    assert_frequencies(drawn, [0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 3.5, 1])


def test_with_no_near_candidate_the_second_stage_is_uniform(vectors):
    vectors = -vectors.abs()
    vectors[:3] *= -1
    drawn = TwoStage(COUNTS, 1, 400_000).own(BATCH, ItemTable(vectors), 20_000)[0]
    assert_frequencies(drawn, [max(n, 1) * (item > 2) for item, n in enumerate(COUNTS)])


def test_a_duplicate_of_the_target_does_not_overflow_the_second_stage():
    torch.manual_seed(0)
    vectors = torch.randn(ITEMS, 512)
    vectors[10] = vectors[1]
    assert (TwoStage(COUNTS, 1, 2000).own(BATCH, ItemTable(vectors), 50)[0] == 10).all()


@torch.no_grad()
def test_sampled_softmax_corrects_for_popularity(vectors):
    inputs = 0.3 * torch.randn(5, 6).double(), BATCH, ItemTable(vectors), Dot()
    loss = SoftmaxLoss(8, sampler=Popularity(COUNTS, 1))
    ratios = (torch.stack([loss(*inputs) for _ in range(1000)]) - SoftmaxLoss()(*inputs)).exp()
    errors = ratios.std(0) / len(ratios) ** 0.5
    assert ((ratios.mean(0) - 1).abs() < 4 * errors).all() and (errors < 0.03).all()


@pytest.mark.parametrize("shift", [0, 3])
def test_the_orthogonality_penalty_follows_its_formula(vectors, shift):
    left, right = vectors[:4, None] + shift, vectors[4:].view(4, 2, 6) + shift
    s = [float(torch.cosine_similarity(left[n, 0], v, 0)) for n in range(4) for v in right[n]]
    expected = np.mean(s) ** 2 + max(np.mean(np.square(s)) - 1 / 6, 0)
    assert float(orthogonality_penalty(left, right)) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["binary", "hinge", "sampled-softmax", "dsl"])
def test_every_sampled_loss_takes_the_sampler_and_the_penalty(vectors, name):
    def losses(vectors, **settings):
        torch.manual_seed(1)
        config = LossConfig(name, samples=5, **settings)
        loss = build_loss(config, True, normalize(vectors), counts=COUNTS)
        return loss(vectors[:5], BATCH, ItemTable(vectors), Dot())

    assert not torch.allclose(losses(vectors), losses(vectors, negatives="popularity"))
    identical = vectors[:1].repeat(ITEMS, 1)
    added = losses(identical, negatives="two-stage") - losses(
        identical, negatives="two-stage", orthogonality=0
    )
    assert added.tolist() == pytest.approx([0.01 * (2 - 1 / 6)] * 3)


@pytest.mark.parametrize("rank_weighting", [False, True])
@pytest.mark.parametrize("draws", [1, 7])
def test_the_hinge_loss_equals_a_loop_over_its_negatives(vectors, draws, rank_weighting):
    queries, vectors = torch.randn(5, 6).double().requires_grad_(), vectors.requires_grad_()
    table, expected = ItemTable(vectors), []
    torch.manual_seed(1)
    ours = HingeLoss(3, draws, rank_weighting)(queries, BATCH, table, Distance())
    torch.manual_seed(1)
    drawn = Sampler().own(BATCH, table, draws)
    for row, target, negatives in zip([0, 1, 3], [1, 2, 8], drawn, strict=True):
        distances = (queries[row] - vectors).square().sum(1)
        hinges = [(3 + distances[target] - distances[item]).relu() for item in negatives]
        violators = sum(bool(hinge > 0) for hinge in hinges)
        weight = math.log(1 + ITEMS * violators / draws) if rank_weighting else 1
        expected.append(weight * max(hinges))
    assert_same_function(ours, torch.stack(expected), [queries, vectors])
