"""Copies of the originals, drawn afresh each epoch, with items dropped and neighbours swapped."""

from dataclasses import replace

import numpy as np

from dr4sr.config.bounds import NonNegative, Rate
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences
from dr4sr.regeneration.source import SequenceSource, SourceData


class Thinned(SequenceSource):
    """`jitter` is the standard deviation, in positions, of the noise that reorders the items."""

    def __init__(self, data: SourceData, drop: Rate = 0.33, jitter: NonNegative = 0.6) -> None:
        self.originals, self.drop, self.jitter = data.originals, drop, jitter

    def draw(self, rng: np.random.Generator) -> UserSequences:
        whole = self.originals.sequences
        kept = whole.keep(rng.random(len(whole.items)) >= self.drop)
        places = kept.positions + rng.normal(0, self.jitter, len(kept.items))
        items = kept.items[np.lexsort((places, kept.owners))]
        return replace(self.originals, sequences=Sequences(items, kept.offsets))
