"""What the teacher wrote: targets for real and thinned prefixes, and whole sequences."""

import numpy as np

from dr4sr.data.examples import Examples
from dr4sr.data.provenance import NONE, UserSequences
from dr4sr.regeneration.source import SourceData, TargetSource
from dr4sr.regeneration.sources.drawn import DrawnTargets, Few
from dr4sr.regeneration.sources.stored import Fixed
from dr4sr.regeneration.sources.thinned import Thinned


class TaughtTargets(TargetSource):
    """`draws` of a prefix's stored targets at each step. With no fitted teacher, it is `drawn`."""

    needs = ("labels",)

    def __init__(self, data: SourceData, draws: Few = 3) -> None:
        self.labels, self.draws = data.labels, draws
        self.unfitted = DrawnTargets(data, draws) if data.labels is None else None

    def targets(self, batch: UserSequences, rng: np.random.Generator) -> Examples:
        if self.unfitted:
            return self.unfitted.targets(batch, rng)
        assert self.labels is not None
        sequences, stored = batch.sequences, self.labels.shape[1]
        first = batch.first_labels[sequences.owners, None]
        spaced = (np.arange(self.draws) + rng.random(first.shape)) * stored / self.draws
        targets = self.labels[first + sequences.positions[:, None], spaced.astype(int) % stored]
        # The sequences of other sources have no labels, and keep their own next items.
        following = np.where(sequences.remaining > 0, np.roll(sequences.items, -1), NONE)
        targets = np.where(first == NONE, following[:, None], targets).astype(np.int64)
        rows = np.nonzero(targets != NONE)[0]
        weights = np.full(len(rows), 1 / self.draws, np.float32)
        return Examples(rows, targets[targets != NONE], weights, np.zeros_like(rows))


class ThinnedTaught(Thinned):
    """One of the thinned copies that the teacher labelled."""

    needs = ("labels",)

    def __init__(self, data: SourceData) -> None:
        super().__init__(data)
        self.copies = data.labelled_copies

    def draw(self, rng: np.random.Generator) -> UserSequences:
        return self.copies[rng.integers(len(self.copies))] if self.copies else super().draw(rng)


class Written(Fixed):
    """All the copies that the teacher wrote."""

    needs = ("written",)

    def __init__(self, data: SourceData) -> None:
        self.sequences = data.written
