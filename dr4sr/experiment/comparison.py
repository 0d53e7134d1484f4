"""Comparing variants by their users' scores, which are arrays of [seeds, users]."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from statistics import fmean
from typing import Any

import numpy as np
from scipy.special import chdtri

from dr4sr.data.sequences import Ints
from dr4sr.experiment.intervals import SEED_NOISE, Interval, Scores, paired_interval
from dr4sr.runs.store import Artifact

Seeds = Mapping[int, Artifact]
# Less than a verdict assumes: choosing an equal by chance costs nothing, and missing a gain does.
_CHOICE_NOISE = 0.01
# More seeds are not added once a gain or a loss of this share is ruled out.
_NEGLIGIBLE = 0.07
_LEAST_SEEDS = 3
ONE_SEED = (
    "One seed cannot measure seed variance, so its verdict is provisional: the interval assumes "
    f"that a score varies by about {SEED_NOISE:.0%} between seeds. Add --seeds 3 to measure it."
)


def mean_metrics(seeds: Seeds) -> dict[str, Any]:
    """Of the figures in the stages' summaries."""
    summaries = [stage.summary for stage in seeds.values()]
    return {
        split: {name: fmean(s[split][name] for s in summaries) for name in summaries[0][split]}
        for split in ("validation", "test")
    }


def by_user(scores: Iterable[Scores], users: Ints | None) -> Scores:
    """Each seed's scores of targets, summed within each user and scaled to keep their mean.

    One user's targets are not independent, so the user is the unit of an interval.
    """
    if users is None:
        return np.stack(list(scores))
    clusters = np.unique(users, return_inverse=True)[1]
    sums = np.stack([np.bincount(clusters, row) for row in scores])
    return sums * sums.shape[1] / len(users)


def described(interval: Interval, metric: str, seeds: int) -> dict[str, Any]:
    facts = {"metric": metric, "seeds": seeds, "provisional": seeds == 1}
    return facts | {"verdict": interval.verdict} | asdict(interval)


def compare(
    scores: Mapping[str, Scores], reference: str, lead: str | None = None
) -> dict[str, Interval]:
    """Each other variant's difference from `reference`, Bonferroni-corrected.

    Only the `lead` and the reference may have more seeds than the others. The lead then gets half
    of the error rate, and the others are judged by the seed variance that those two show.
    """
    theirs, others = scores[reference], [name for name in scores if name != reference]
    if lead is None or all(len(scores[name]) == len(theirs) for name in others):
        return {name: paired_interval(scores[name], theirs, len(others)) for name in others}
    noise, mean = _seed_noise(scores[lead], theirs), theirs.mean(0, keepdims=True)
    return {
        name: paired_interval(scores[name], theirs, 2)
        if name == lead
        else paired_interval(scores[name].mean(0, keepdims=True), mean, 2 * len(others) - 2, noise)
        for name in others
    }


def _seed_noise(*variants: Scores) -> float:
    """An upper confidence limit, at 80%, of a score's relative standard deviation over seeds."""
    means = [scores.mean(1) for scores in variants]
    freedom = sum(len(row) - 1 for row in means)
    squares = sum(row.var() * len(row) / max(row.mean() ** 2, 1e-12) for row in means)
    return max(float(squares / chdtri(freedom, 0.8)) ** 0.5, SEED_NOISE)


def is_settled(ours: Scores, theirs: Scores, comparisons: int) -> bool:
    """Whether more seeds are unlikely to change the verdict."""
    interval = paired_interval(ours, theirs, comparisons)
    means = ours.mean(0, keepdims=True), theirs.mean(0, keepdims=True)
    users_alone = paired_interval(*means, comparisons, noise=0)
    margin, floor = interval.high - interval.mean, users_alone.high - users_alone.mean
    if len(ours) < 2:
        return False
    # Nearly all of the interval is the users', which no seed narrows.
    if margin <= 1.1 * floor:
        return True
    clear = abs(interval.mean) > margin * (1.5 if len(ours) < _LEAST_SEEDS else 1.2)
    small = max(interval.high, -interval.low) < _NEGLIGIBLE * float(theirs.mean())
    return clear or (small and len(ours) >= _LEAST_SEEDS)


def choose(validation: Mapping[str, Scores], fallback: str, comparisons: int) -> str:
    """The best variant on validation among those that beat `fallback` beyond noise."""
    # Only a false gain can mislead the choice, so the test is one-sided.
    gains = {
        name: paired_interval(scores, validation[fallback], comparisons / 2, _CHOICE_NOISE)
        for name, scores in validation.items()
        if name != fallback
    }
    better = [name for name, gain in gains.items() if gain.verdict == "helped"]
    return max(better, key=lambda name: gains[name].mean, default=fallback)
