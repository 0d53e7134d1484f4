import math
from itertools import combinations

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from dr4sr.dpp.kernels import JITTER
from dr4sr.dpp.likelihood import conditional_marginals, k_log_likelihood, log_likelihood, set_loss


def subsets(items):
    return [list(part) for size in range(len(items) + 1) for part in combinations(items, size)]


def enumerated_loss(vectors, targets, target_scores, negatives, negative_scores, previous):
    scores = {}
    # The previous items' scores are arbitrary, and must cancel.
    for items, values in (
        (targets, target_scores),
        (previous, [0.7] * 9),
        (negatives, negative_scores),
    ):
        for item, value in zip(items, values, strict=False):
            if item >= 0:
                scores.setdefault(item, value)
    chosen = list(set(targets) - {-1})
    given = list(set(previous) - set(targets) - {-1})
    kernel = (1 - JITTER) * vectors @ vectors.T + JITTER * np.eye(len(vectors))

    def weight(items):
        return np.linalg.det(kernel[items][:, items]) * math.exp(2 * sum(scores[i] for i in items))

    total = sum(weight(given + extra) for extra in subsets(set(scores) - set(given)))
    return -math.log(weight(given + chosen) / total)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("conditional", [False, True])
@pytest.mark.parametrize("scale", [1, 15])
def test_set_loss_equals_enumeration_with_repeats_and_gaps(conditional, scale):
    vectors = normalize(torch.randn(12, 6, dtype=torch.float64))
    items = torch.randint(-4, 12, (60, 11)).clamp(min=-1)
    items[0] = -1
    scores = scale * torch.randn(60, 6, dtype=torch.float64)
    previous = items[:, 6:] if conditional else items[:, :0]
    parts = (items[:, :3], scores[:, :3], items[:, 3:6], scores[:, 3:])
    expected = [
        enumerated_loss(vectors.numpy(), *row)
        for row in zip(*(part.tolist() for part in (*parts, previous)), strict=True)
    ]
    actual = set_loss(vectors, *parts, previous if conditional else None)
    np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_set_loss_and_two_derivatives_stay_finite(dtype):
    # Rank 2, so most sets are singular without the jitter.
    vectors = normalize(torch.randn(30, 2))
    items = torch.randint(-1, 30, (300, 11))
    scores = torch.randn(300, 6) * 10.0 ** torch.randint(9, (300, 1))
    scores = scores.where(items[:, :6] >= 0, math.nan).to(dtype).requires_grad_()
    with torch.autocast("cpu"):
        loss = set_loss(
            vectors, items[:, :3], scores[:, :3], items[:, 3:6], scores[:, 3:], items[:, 6:]
        )
    (first,) = torch.autograd.grad(loss.sum(), scores, create_graph=True)
    (second,) = torch.autograd.grad(first.square().sum(), scores)
    assert all(values.isfinite().all() for values in (loss, first, second))
    assert loss.min() > -0.01


def test_set_loss_has_the_right_first_and_second_derivatives():
    vectors = normalize(torch.randn(9, 5, dtype=torch.float64))
    items = torch.tensor([[0, 1, 2, 3, 4, 5], [6, -1, 6, 7, 8, -1]])

    def loss(scores):
        return set_loss(
            vectors, items[:, :2], scores[:, :2], items[:, 2:4], scores[:, 2:], items[:, 4:]
        )

    scores = torch.randn(2, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(loss, scores)
    assert torch.autograd.gradgradcheck(loss, scores)


def test_likelihoods_and_marginals_equal_enumeration():
    factors = torch.randn(5, 7, dtype=torch.float64)
    ensemble, sets = factors @ factors.T, subsets(range(5))
    masks = torch.tensor([[i in subset for i in range(5)] for subset in sets])
    weights = torch.stack([ensemble[subset][:, subset].det() for subset in sets])
    torch.testing.assert_close(log_likelihood(ensemble, masks).exp(), weights / weights.sum())

    same_size = (masks.sum(1)[:, None] == masks.sum(1)).double()
    actual = k_log_likelihood(ensemble.expand(32, 5, 5), masks).exp()
    torch.testing.assert_close(actual, weights / (same_size @ weights))

    given = torch.tensor([False, True, False, True, False])
    weights = weights * masks[:, given].all(1)
    expected = weights @ masks.double() / weights.sum()
    torch.testing.assert_close(conditional_marginals(ensemble, given), expected)
