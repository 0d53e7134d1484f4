"""Random runs of the originals."""

import numpy as np

from dr4sr.data.provenance import UserSequences
from dr4sr.regeneration.source import SequenceSource, SourceData


class Windows(SequenceSource):
    """One random run of two or more neighbouring items from each original."""

    def __init__(self, data: SourceData) -> None:
        self.originals = data.originals

    def draw(self, rng: np.random.Generator) -> UserSequences:
        whole = self.originals.sequences
        lengths = rng.integers(2, whole.lengths + 1)
        starts = whole.offsets[:-1] + rng.integers(whole.lengths - lengths + 1)
        return self.originals.changed(whole.cut(starts, lengths))
