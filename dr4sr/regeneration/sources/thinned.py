"""Copies of the originals, drawn afresh each epoch, with items dropped and neighbours swapped."""

from dataclasses import replace

import numpy as np

from dr4sr.config.bounds import NonNegative, Rate
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences
from dr4sr.regeneration.source import SequenceSource, SourceData

DROP, JITTER = 0.33, 0.6


def thin(
    whole: Sequences, rng: np.random.Generator, drop: float = DROP, jitter: float = JITTER
) -> Sequences:
    kept = whole.keep(rng.random(len(whole.items)) >= drop)
    places = kept.positions + rng.normal(0, jitter, len(kept.items))
    return replace(kept, items=kept.items[np.lexsort((places, kept.owners))])


class Thinned(SequenceSource):
    """`jitter` is the standard deviation, in positions, of the noise that reorders the items."""

    def __init__(self, data: SourceData, drop: Rate = DROP, jitter: NonNegative = JITTER) -> None:
        self.originals, self.drop, self.jitter = data.originals, drop, jitter

    def draw(self, rng: np.random.Generator) -> UserSequences:
        return self.originals.changed(thin(self.originals.sequences, rng, self.drop, self.jitter))
