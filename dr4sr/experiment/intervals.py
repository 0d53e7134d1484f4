"""Paired intervals that allow for both the users and the seeds having been drawn by chance."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Scores = NDArray[np.float64]
CONFIDENCE = 0.95
# One seed cannot show the seed variance, and two or three often agree by chance. So each training
# is assumed to have this standard deviation, as a share of its score.
SEED_NOISE = 0.02
# The variance that the seeds do show comes on top, and the assumption counts as this many of them.
_PRIOR_FREEDOM = 2


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float

    @property
    def verdict(self) -> Literal["helped", "hurt", "cannot tell"]:
        return "helped" if self.low > 0 else "hurt" if self.high < 0 else "cannot tell"


def paired_interval(
    ours: Scores, theirs: Scores, comparisons: float = 1, noise: float = SEED_NOISE
) -> Interval:
    """For the mean of `ours - theirs`, both [seeds, users], as one of `comparisons` (Bonferroni).

    Seeds and users are crossed random effects. Each variance gets its own t quantile: pooling
    their degrees of freedom would forget the seeds exactly when their estimate is too low.
    """
    differences = ours - theirs
    seeds, users = differences.shape
    mean, by_user = float(differences.mean()), differences.mean(0)
    # Most users score 0 on both sides, and only the others say anything. Taken about zero, the
    # variance stays positive when a handful of them happen to agree.
    parts = [
        ((by_user**2).mean() / users, max(np.count_nonzero(by_user) - 1, 1)),
        (noise**2 * (ours.mean() ** 2 + theirs.mean() ** 2) / seeds, np.inf),
    ]
    if seeds > 1 and users > 1:
        by_seed = differences.mean(1)
        residuals = differences - by_user - by_seed[:, None] + mean
        counted = (residuals**2).sum() / ((seeds - 1) * (users - 1) * users)
        parts.append((max(by_seed.var(ddof=1) - counted, 0) / seeds, seeds - 1 + _PRIOR_FREEDOM))
    level = 1 - (1 - CONFIDENCE) / (2 * comparisons)
    margin = float(sum(stdtrit(freedom, level) ** 2 * part for part, freedom in parts) ** 0.5)
    return Interval(mean, max(mean - margin, -1.0), min(mean + margin, 1.0))
