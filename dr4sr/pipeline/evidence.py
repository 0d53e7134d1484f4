"""Paired intervals that allow for both the users and the seeds having been drawn by chance."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float

    @property
    def verdict(self) -> Literal["helped", "hurt", "cannot tell"]:
        return "helped" if self.low > 0 else "hurt" if self.high < 0 else "cannot tell"


def paired_interval(differences: NDArray[np.float64], comparisons: int = 1) -> Interval:
    """For the mean of a [seeds, users] table, widened by Bonferroni for `comparisons` of them.

    Seeds and users are crossed random effects. With one seed, only the users' variation is seen.
    """
    seeds, users = differences.shape
    mean = float(differences.mean())
    if users < 2:
        return Interval(mean, -1.0, 1.0)
    by_user, by_seed = differences.mean(0), differences.mean(1)
    from_users, from_seeds = by_user.var(ddof=1) / users, 0.0
    if seeds > 1:
        residuals = differences - by_user - by_seed[:, None] + mean
        noise = (residuals**2).sum() / ((seeds - 1) * (users - 1))
        from_seeds = max(by_seed.var(ddof=1) - noise / users, 0) / seeds
    variance = from_users + from_seeds
    if variance == 0:
        return Interval(mean, mean, mean)
    freedom = variance**2 / (from_users**2 / (users - 1) + from_seeds**2 / max(seeds - 1, 1))
    margin = float(stdtrit(freedom, 1 - (1 - CONFIDENCE) / (2 * comparisons)) * variance**0.5)
    return Interval(mean, mean - margin, mean + margin)
