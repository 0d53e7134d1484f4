from dataclasses import dataclass

import numpy as np
import pytest
import torch

from dr4sr.data.dataset import HeldOut
from dr4sr.data.sequences import Sequences
from dr4sr.evaluation.metrics import DEPTH, MISS, summarise
from dr4sr.evaluation.ranking import rank_targets

# The larger catalogue is screened against its popular items first.
any_catalogue = pytest.mark.parametrize("items", [90, 2500])
USERS = 300


@dataclass
class Lookup:
    """A scorer that reads each user's scores from a table."""

    scores: np.ndarray

    @property
    def item_count(self):
        return self.scores.shape[1]

    def encode(self, histories, users=None):
        return torch.tensor(self.scores[users], dtype=torch.float32)

    def score(self, queries, items=None):
        return queries.clone() if items is None else queries[:, items]


def questions(rng):
    lengths = rng.integers(1, 60, USERS)
    histories = Sequences.from_lengths(rng.integers(70, size=lengths.sum()), lengths)
    return HeldOut(rng.permutation(USERS), histories, rng.integers(90, size=USERS))


def sorted_ranks(scores, held_out, mask_history):
    ranks = []
    for number, (user, target) in enumerate(zip(held_out.users, held_out.targets, strict=True)):
        hidden = held_out.histories[number] if mask_history else []
        shown = np.setdiff1d(np.arange(scores.shape[1]), hidden)
        top = shown[np.lexsort((shown == target, -scores[user, shown]))][:DEPTH].tolist()
        ranks.append(top.index(target) + 1 if target in top else MISS)
    return ranks


@any_catalogue
@pytest.mark.parametrize("mask_history", [False, True])
@pytest.mark.parametrize("levels", [40, 10**6], ids=["ties", "no ties"])
def test_ranks_equal_a_sort(items, mask_history, levels):
    rng = np.random.default_rng(0)
    held_out, scores = questions(rng), rng.integers(levels, size=(USERS, items))
    scores[:, 70:90] += levels // 10
    scores[:, 90:-5] //= 2
    expected = sorted_ranks(scores, held_out, mask_history)
    assert rank_targets(Lookup(scores), held_out, mask_history).tolist() == expected
    assert len(set(expected)) > 15


@any_catalogue
def test_the_last_place_of_a_list_is_a_hit(items):
    scores = np.tile(-np.arange(items), (2, 1))
    held_out = HeldOut(np.arange(2), Sequences.from_lists([[3], [3]]), np.array([20, 21]))
    assert rank_targets(Lookup(scores), held_out, True).tolist() == [20, MISS]


@any_catalogue
@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, -np.inf])
def test_a_constant_model_never_hits(items, value):
    held_out = questions(np.random.default_rng(0))
    ranks = rank_targets(Lookup(np.full((USERS, items), value)), held_out, mask_history=True)
    assert set(summarise(ranks).values()) == {0}


@any_catalogue
def test_nan_counts_against_the_target(items):
    scores = np.zeros((2, items))
    scores[:, 5], scores[0, 5], scores[1, 6:9] = 1, np.nan, np.nan
    held_out = HeldOut(np.arange(2), Sequences.from_lists([[0], [0]]), np.array([5, 5]))
    assert rank_targets(Lookup(scores), held_out, True).tolist() == [MISS, 4]


def test_metrics_by_hand():
    assert summarise(np.array([1, 3, 15, MISS])) == pytest.approx(
        {"recall@10": 2 / 4, "recall@20": 3 / 4, "ndcg@10": 1.5 / 4, "ndcg@20": 1.75 / 4}
    )
