"""Comparing trained variants on test, and choosing one on validation."""

from collections.abc import Mapping
from dataclasses import asdict
from statistics import fmean
from typing import Any

import numpy as np

from dr4sr.data.sequences import Ints
from dr4sr.evaluation.metrics import JUDGED_BY, per_user
from dr4sr.experiment.intervals import SEED_NOISE, Scores, paired_interval
from dr4sr.runs.store import Artifact

Seeds = Mapping[int, Artifact]
Ranks = Mapping[int, Ints]
# Less than a verdict assumes: choosing an equal by chance costs nothing, and missing a gain does.
_CHOICE_NOISE = 0.01
ONE_SEED = (
    "One seed cannot measure seed variance, so its verdict is provisional: the interval assumes "
    f"that a score varies by about {SEED_NOISE:.0%} between seeds. Add --seeds 3 to measure it."
)


def mean_metrics(seeds: Seeds) -> dict[str, Any]:
    summaries = [stage.summary for stage in seeds.values()]
    return {
        split: {name: fmean(s[split][name] for s in summaries) for name in summaries[0][split]}
        for split in ("validation", "test")
    }


def ranks_of(seeds: Seeds, split: str = "test") -> Ranks:
    return {seed: stage.ranks(split) for seed, stage in seeds.items()}


def user_scores(ranks: Ranks) -> Scores:
    """[seeds, users]."""
    return np.stack([per_user(ranks[seed], JUDGED_BY) for seed in sorted(ranks)])


def difference(
    ours: Ranks, theirs: Ranks, comparisons: float, noise: float = SEED_NOISE
) -> dict[str, Any]:
    """`ours` less `theirs` over the seeds that both have, with its interval and verdict."""
    seeds = ours.keys() & theirs.keys()
    first, second = (user_scores({seed: side[seed] for seed in seeds}) for side in (ours, theirs))
    interval = paired_interval(first, second, comparisons, noise)
    facts = {"metric": JUDGED_BY, "seeds": len(seeds), "provisional": len(seeds) == 1}
    return facts | {"verdict": interval.verdict} | asdict(interval)


def compare(trained: Mapping[str, Seeds], reference: str) -> dict[str, dict[str, Any]]:
    """Each other variant's difference from `reference` on test."""
    ranks = {name: ranks_of(seeds) for name, seeds in trained.items()}
    theirs = ranks.pop(reference)
    return {
        n: {"against": reference} | difference(ours, theirs, len(ranks))
        for n, ours in ranks.items()
    }


def choose(trained: Mapping[str, Seeds], fallback: str) -> str:
    """The best variant on validation among those that beat `fallback` beyond noise."""
    ranks = {name: ranks_of(seeds, "validation") for name, seeds in trained.items()}
    theirs = ranks.pop(fallback)
    # Only a false gain can mislead the choice, so the test is one-sided.
    gains = {
        n: difference(ours, theirs, len(ranks) / 2, _CHOICE_NOISE) for n, ours in ranks.items()
    }
    better = [name for name, gain in gains.items() if gain["verdict"] == "helped"]
    return max(better, key=lambda name: gains[name]["mean"], default=fallback)
