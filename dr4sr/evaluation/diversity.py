"""How varied lists are. A list is a row of item indices, with -1 in an empty slot."""

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.sequences import Sequences

_LISTS_AT_ONCE = 1024


def category_coverage(lists: Tensor, categories: Sequences) -> Tensor:
    """For each list, its distinct categories over all the categories that any item has."""
    table = lists.cpu().numpy()
    owners, slots = np.nonzero(table >= 0)
    found = categories.take(table[owners, slots])
    stride = int(categories.items.max(initial=0)) + 1
    distinct = np.unique(owners[found.owners] * stride + found.items)
    counts = np.bincount(distinct // stride, minlength=len(table))
    return torch.from_numpy(counts / max(1, len(np.unique(categories.items))))


def intra_list_distances(lists: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
    """Each list's mean and least 1 − cosine over its pairs. Both are 0 with no pair."""
    unit = torch.nn.functional.normalize(features)
    means, minima = [], []
    for part in lists.to(unit.device).split(_LISTS_AT_ONCE):
        vectors, present = unit[part], part >= 0
        distances = (1 - vectors @ vectors.mT).clamp(min=0).flatten(1)
        pairs = (present[:, :, None] & present[:, None, :]).triu(1).flatten(1)
        means.append((distances * pairs).sum(1) / pairs.sum(1).clamp(min=1))
        minima.append(distances.where(pairs, torch.inf).amin(1).where(pairs.any(1), 0))
    return torch.cat(means), torch.cat(minima)


def catalogue_coverage(lists: Tensor, item_count: int) -> float:
    """The share of all items that are in some list."""
    return len(lists[lists >= 0].unique()) / item_count


def f_score(recall: float, ndcg: float, coverage: float) -> float:
    """The harmonic mean of category coverage and the mean of recall and NDCG."""
    accuracy = (recall + ndcg) / 2
    return 2 * accuracy * coverage / (accuracy + coverage) if accuracy + coverage else 0.0


def discounted_hits(lists: Tensor, targets: Tensor) -> Tensor:
    """Each list's NDCG against its one target."""
    hits = (lists.cpu() == targets.cpu()[:, None]).double()
    return (hits / torch.arange(2.0, lists.shape[1] + 2).log2()).sum(1)


def list_metrics(
    lists: Tensor, targets: Tensor, features: Tensor, categories: Sequences | None = None
) -> dict[str, float]:
    """Accuracy against one target per list, and diversity, under keys such as `ndcg@10`.

    `category_coverage` and `f` are there only with `categories`.
    """
    k = lists.shape[1]
    gains = discounted_hits(lists, targets)
    mean_distance, min_distance = intra_list_distances(lists, features)
    metrics = {
        "recall": float((gains > 0).double().mean()),
        "ndcg": float(gains.mean()),
        "mean_distance": float(mean_distance.mean()),
        "min_distance": float(min_distance.mean()),
        "catalogue_coverage": catalogue_coverage(lists, len(features)),
    }
    if categories is not None:
        coverage = float(category_coverage(lists, categories).mean())
        metrics["category_coverage"] = coverage
        metrics["f"] = f_score(metrics["recall"], metrics["ndcg"], coverage)
    return {f"{name}@{k}": value for name, value in metrics.items()}
