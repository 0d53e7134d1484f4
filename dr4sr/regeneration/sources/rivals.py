"""The known cheap augmentations, which regenerated data has to beat."""

from dataclasses import replace

import numpy as np

from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences, spans
from dr4sr.regeneration.source import SequenceSource, SourceData


class Windows(SequenceSource):
    """One random run of two or more neighbouring items from each original."""

    def __init__(self, data: SourceData) -> None:
        self.originals = data.originals

    def draw(self, rng: np.random.Generator) -> UserSequences:
        whole = self.originals.sequences
        lengths = rng.integers(2, whole.lengths + 1)
        starts = whole.offsets[:-1] + rng.integers(whole.lengths - lengths + 1)
        return replace(self.originals, sequences=whole.cut(starts, lengths))


class Repeated(SequenceSource):
    """Each original written out a random number of times, up to what the model can read.

    This is repeated padding (Dang et al., RecSys 2024), without a separator between the copies.
    """

    def __init__(self, data: SourceData) -> None:
        self.originals, self.room = data.originals, data.max_length + 1

    def draw(self, rng: np.random.Generator) -> UserSequences:
        whole = self.originals.sequences
        copies = rng.integers(1, self.room // whole.lengths + 1)
        rows = spans(np.repeat(whole.offsets[:-1], copies), np.repeat(whole.lengths, copies))
        repeated = Sequences.from_lengths(whole.items[rows], whole.lengths * copies)
        return replace(self.originals, sequences=repeated)
