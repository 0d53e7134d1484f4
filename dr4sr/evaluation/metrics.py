"""Metrics of the ranks of single targets. A new one is a line in `GAINS`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dr4sr.data.sequences import Ints
from dr4sr.errors import unknown

# What a target is worth at a rank within the cut-off.
GAINS: dict[str, Callable[[Ints], NDArray[np.float64]]] = {
    "recall": lambda ranks: np.ones(len(ranks)),
    "ndcg": lambda ranks: 1 / np.log2(ranks + 1),
    "mrr": lambda ranks: 1 / ranks,
}
METRICS = ("recall@10", "recall@20", "ndcg@10", "ndcg@20")
# It stops the training, and makes every choice and verdict.
JUDGED_BY = "ndcg@20"
DEPTH = 20
MISS = DEPTH + 1


def per_user(ranks: Ints, metric: str) -> NDArray[np.float64]:
    name, _, cutoff = metric.partition("@")
    if name not in GAINS:
        raise unknown("metric", name, GAINS)
    return np.where(ranks <= int(cutoff), GAINS[name](ranks), 0.0)


def summarise(ranks: Ints) -> dict[str, float]:
    return {metric: float(per_user(ranks, metric).mean()) for metric in METRICS}
