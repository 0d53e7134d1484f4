"""Extra targets for real prefixes, drawn afresh at each step from counts of nearby pairs."""

import numpy as np

from dr4sr.config.bounds import Count, NonNegative, Share
from dr4sr.data.examples import Examples
from dr4sr.data.pair_counts import pair_counts
from dr4sr.data.sequences import Ints
from dr4sr.data.traced import Traced
from dr4sr.regeneration.source import Material, TargetSource

_RECENT = 10


class DrawnTargets(TargetSource):
    def __init__(
        self,
        material: Material,
        draws: Count = 1,
        window: Count = 10,
        decay: NonNegative = 1.0,
        backward: NonNegative = 0.0,
        power: NonNegative = 1.0,
        recency: NonNegative = 0.0,
        trust: NonNegative = 0.0,
        second_hop: Share = 0.0,
        last: bool = False,
        unseen: bool = False,
        loo: bool = False,
    ) -> None:
        counts = pair_counts(material.histories(), material.item_count, window, decay)
        counts = (counts + backward * counts.T).tocsr() if backward else counts
        self._followers = counts.indices.astype(np.int64)
        self._cumulative = np.append(0, np.cumsum(counts.data.astype(float) ** power))
        self._starts = self._cumulative[counts.indptr]
        self._mass = np.diff(self._starts)
        self._trust = np.where(self._mass > 0, self._mass**trust, 0)
        ages = np.arange(_RECENT)
        self._recency = (1.0 + ages) ** -recency if recency else 0.4**ages
        self.draws, self.second_hop, self.last, self.unseen = draws, second_hop, last, unseen

    def _follow(self, items: Ints, rng: np.random.Generator) -> Ints:
        points = self._starts[items] + rng.random(len(items)) * self._mass[items]
        order = np.argsort(points)
        places = np.empty_like(items)
        places[order] = np.searchsorted(self._cumulative, points[order], "right") - 1
        return np.where(
            self._mass[items] > 0,
            self._followers[np.minimum(places, len(self._followers) - 1)],
            items,
        )

    def targets(self, batch: Traced, rng: np.random.Generator) -> Examples:
        sequences, ages = batch.sequences, np.arange(_RECENT)
        rows = np.flatnonzero(sequences.remaining >= (0 if self.last else 1))
        recent = sequences.items[np.maximum(rows[:, None] - ages, 0)]
        real = ages <= sequences.positions[rows, None]
        chances = np.cumsum(self._trust[recent] * self._recency * real, axis=1)
        points = rng.random((len(rows), self.draws)) * chances[:, -1:]
        picked = np.minimum((points[:, :, None] >= chances[:, None]).sum(2), _RECENT - 1)
        targets = self._follow(np.take_along_axis(recent, picked, 1).ravel(), rng)
        again = np.flatnonzero(rng.random(len(targets)) < self.second_hop)
        targets[again] = self._follow(targets[again], rng)
        keep = np.repeat(chances[:, -1] > 0, self.draws)
        rows = np.repeat(rows, self.draws)
        if self.unseen:
            keep &= (
                ~((targets.reshape(-1, self.draws, 1) == recent[:, None]) & real[:, None])
                .any(2)
                .ravel()
            )
        rows, targets = rows[keep], targets[keep]
        return Examples(
            rows, targets, np.full(len(rows), 1 / self.draws, np.float32), np.zeros_like(rows)
        )
