"""Comparing trained variants on test, and choosing one on validation."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr4sr.artifacts.store import Artifact
from dr4sr.evaluation.metrics import METRICS, per_user
from dr4sr.pipeline.evidence import paired_interval
from dr4sr.recommender.stored_run import stored_ranks

Seeds = Mapping[int, Artifact]
JUDGED_BY = "ndcg@20"


def mean_metrics(seeds: Seeds) -> dict[str, dict[str, float]]:
    return {
        split: {m: float(np.mean([a.summary[split][m] for a in seeds.values()])) for m in METRICS}
        for split in ("validation", "test")
    }


def user_scores(seeds: Seeds, split: str, metric: str = JUDGED_BY) -> NDArray[np.float64]:
    """[seeds, users]."""
    return np.stack([per_user(stored_ranks(seeds[seed], split), metric) for seed in sorted(seeds)])


def difference(ours: Seeds, theirs: Seeds, split: str, comparisons: int) -> dict[str, Any]:
    """`ours` less `theirs` over the seeds that both have, with its interval and verdict."""
    seeds = ours.keys() & theirs.keys()
    first, second = (user_scores({s: side[s] for s in seeds}, split) for side in (ours, theirs))
    interval = paired_interval(first - second, comparisons)
    facts = {"metric": JUDGED_BY, "seeds": len(seeds), "verdict": interval.verdict}
    return facts | asdict(interval)


def compare(trained: Mapping[str, Seeds], reference: str, split: str) -> dict[str, dict[str, Any]]:
    """Each other variant's difference from `reference`."""
    others = {name: seeds for name, seeds in trained.items() if name != reference}
    return {
        name: {"against": reference} | difference(seeds, trained[reference], split, len(others))
        for name, seeds in others.items()
    }


def choose(trained: Mapping[str, Seeds], fallback: str) -> str:
    """The best variant on validation among those that beat `fallback` beyond noise."""
    gains = compare(trained, fallback, "validation")
    better = [name for name, gain in gains.items() if gain["verdict"] == "helped"]
    return max(better, key=lambda name: gains[name]["mean"], default=fallback)
