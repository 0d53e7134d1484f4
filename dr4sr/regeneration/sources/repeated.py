"""RepPad."""

import numpy as np

from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences, spans
from dr4sr.regeneration.source import SequenceSource, SourceData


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
        return self.originals.changed(repeated)
