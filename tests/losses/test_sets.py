from itertools import chain, combinations

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from dr4sr.config.diversity import SetLossConfig
from dr4sr.config.schema import LossConfig
from dr4sr.data.batch import Batch
from dr4sr.data.examples import Examples
from dr4sr.data.sequences import Sequences
from dr4sr.dpp.kernels import JITTER
from dr4sr.losses.negatives import negatives_outside
from dr4sr.losses.registry import build_loss
from dr4sr.models.model import ItemTable
from dr4sr.models.similarity import Dot

ITEMS = 14
SEQUENCES = Sequences.from_lists([[0, 1, 2, 1, 3], [5, 6]])
REAL = Examples.next_items(SEQUENCES, np.zeros(2, np.int64))
EXTRA = Examples(
    np.array([1, 3, 5]), np.array([9, 10, 11]), np.ones(3, np.float32), np.ones(3, int)
)
BATCH = Batch.for_training(SEQUENCES, np.arange(2), Examples.concatenate([REAL, EXTRA]))
# For each example: its query row, its last two items, and its set of next items.
SETS = [
    (0, {0}, {1, 2}),
    (1, {0, 1}, {2, 1, 3}),
    (2, {1, 2}, {1, 3}),
    (3, {2, 1}, {3}),
    (4, {5}, {6}),
    (1, {0, 1}, {9, 1, 3}),
    (3, {2, 1}, {10}),
    (4, {5}, {11}),
]
torch.manual_seed(0)
KERNEL, QUERIES, VECTORS = (torch.randn(n, 6, dtype=torch.float64) for n in (ITEMS, 5, ITEMS))


def losses(name, scale=0.3, shrinkage=0.0):
    settings = SetLossConfig(previous=2, targets=3, negatives=3, shrinkage=shrinkage, weight=0.25)
    loss = build_loss(LossConfig(name), False, normalize(KERNEL), settings)
    torch.manual_seed(1)
    return loss(scale * QUERIES, BATCH, ItemTable(VECTORS), Dot())


@pytest.mark.parametrize("shrinkage", [0, 0.4, 1])
@pytest.mark.parametrize("name", ["dsl", "cdsl"])
def test_the_loss_equals_enumeration_of_all_subsets(name, shrinkage):
    torch.manual_seed(1)
    negatives, unit, expected = negatives_outside(BATCH, ITEMS, 3), normalize(KERNEL), []
    share = shrinkage or JITTER
    similarity = (1 - share) * unit @ unit.T + share * torch.eye(ITEMS, dtype=torch.float64)
    for (row, previous, targets), others in zip(SETS, negatives.tolist(), strict=True):
        quality = (0.3 * VECTORS @ QUERIES[row]).exp()
        ensemble = quality[:, None] * similarity * quality
        given, free = previous - targets if name == "cdsl" else set(), targets | set(others)
        subsets = chain.from_iterable(combinations(free, n) for n in range(len(free) + 1))
        sets = [[*given, *subset] for subset in (targets, *subsets)]
        observed, *weights = (ensemble[subset][:, subset].det() for subset in sets)
        expected.append(-(observed / sum(weights)).log())
    torch.testing.assert_close(losses(name, shrinkage=shrinkage), torch.stack(expected))


def test_an_added_loss_has_its_weight():
    expected = losses("softmax") + 0.25 * losses("cdsl")
    torch.testing.assert_close(losses("softmax+cdsl"), expected)


@pytest.mark.parametrize("name", ["dsl", "cdsl"])
def test_huge_scores_give_a_finite_loss(name):
    assert losses(name, scale=1e6).isfinite().all()
