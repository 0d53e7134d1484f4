"""Recall and NDCG from the ranks of single targets."""

import numpy as np
from numpy.typing import NDArray

from dr4sr.data.sequences import Ints

METRICS = ("recall@10", "recall@20", "ndcg@10", "ndcg@20")
DEPTH = 20
MISS = DEPTH + 1


def per_user(ranks: Ints, metric: str) -> NDArray[np.float64]:
    kind, cutoff = metric.split("@")
    gain = 1 / np.log2(ranks + 1) if kind == "ndcg" else 1.0
    return np.where(ranks <= int(cutoff), gain, 0.0)


def summarise(ranks: Ints) -> dict[str, float]:
    return {metric: float(per_user(ranks, metric).mean()) for metric in METRICS}
