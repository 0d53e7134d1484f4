"""Metrics of the ranks of single targets. A new one is a line in `GAINS`."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from dr4sr.config.schema import EvaluationConfig
from dr4sr.data.sequences import Ints
from dr4sr.errors import UserError, unknown

# What a target is worth at a rank within the cut-off.
GAINS: dict[str, Callable[[Ints], NDArray[np.float64]]] = {
    "recall": lambda ranks: np.ones(len(ranks)),
    "ndcg": lambda ranks: 1 / np.log2(ranks + 1),
    "mrr": lambda ranks: 1 / ranks,
}
# The paper's, and the defaults.
METRICS, JUDGED_BY = EvaluationConfig().metrics, EvaluationConfig().decide_by
DEPTH = 20
# The rank of a target that no list would hold, or that lies past the depth that was asked for.
MISS = 2**31 - 1


def cutoff(metric: str) -> int:
    name, _, depth = metric.partition("@")
    if name not in GAINS:
        raise unknown("metric", name, GAINS)
    if not depth.isdecimal() or not 0 < int(depth) < MISS:
        raise UserError(f"A metric has a cut-off from 1, as in {name}@10, and {metric!r} has none.")
    return int(depth)


def per_user(ranks: Ints, metric: str) -> NDArray[np.float64]:
    return np.where(ranks <= cutoff(metric), GAINS[metric.partition("@")[0]](ranks), 0.0)


def summarise(ranks: Ints, metrics: Iterable[str] = METRICS) -> dict[str, float]:
    return {metric: float(per_user(ranks, metric).mean()) for metric in metrics}


def label(metric: str) -> str:
    return metric.capitalize() if metric.startswith("recall") else metric.upper()
