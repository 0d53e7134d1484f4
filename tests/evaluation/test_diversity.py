import math

import pytest
import torch

from dr4sr.data.sequences import Sequences
from dr4sr.evaluation.diversity import (
    category_coverage,
    f_score,
    intra_list_distances,
    list_metrics,
)

CATEGORIES = Sequences.from_lists([[0, 7], [7], [], [2, 3]])
FEATURES = torch.tensor([[2.0, 0], [1, 0], [0, 3], [-1, 0]])
LISTS = torch.tensor([[0, 1, 2], [3, 0, -1], [1, -1, -1], [-1, -1, -1]])


def test_category_coverage_counts_a_shared_category_once():
    assert category_coverage(LISTS, CATEGORIES).tolist() == [0.5, 1, 0.25, 0]


def test_distances_skip_empty_slots():
    mean, least = intra_list_distances(LISTS, FEATURES)
    assert mean.tolist() == pytest.approx([2 / 3, 2, 0, 0])
    assert least.tolist() == [0, 2, 0, 0]


def test_list_metrics_by_hand():
    recall, ndcg, coverage = 0.5, (0.5 + 1 / math.log2(3)) / 4, 1.75 / 4
    assert list_metrics(LISTS, torch.tensor([2, 0, 3, 3]), FEATURES, CATEGORIES) == pytest.approx(
        {
            "recall@3": recall,
            "ndcg@3": ndcg,
            "mean_distance@3": 2 / 3,
            "min_distance@3": 0.5,
            "catalogue_coverage@3": 1,
            "category_coverage@3": coverage,
            "f@3": 2 / (2 / (recall + ndcg) + 1 / coverage),
        }
    )


def test_without_categories_there_is_no_f():
    metrics = list_metrics(LISTS[2:], torch.tensor([0, 0]), FEATURES)
    assert "f@3" not in metrics
    assert metrics["catalogue_coverage@3"] == 0.25
    assert f_score(0, 0, 0) == 0
