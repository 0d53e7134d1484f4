"""Insertion of similar items, as in CoSeRec (Liu et al., 2021)."""

import numpy as np

from dr4sr.config.bounds import Share
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences
from dr4sr.regeneration.source import SequenceSource, SourceData
from dr4sr.regeneration.sources.substituted import most_similar


class Inserted(SequenceSource):
    def __init__(self, data: SourceData, rate: Share = 0.4) -> None:
        self.originals, self.rate, self.similar = data.originals, rate, most_similar(data)

    def draw(self, rng: np.random.Generator) -> UserSequences:
        whole = self.originals.sequences
        rows = np.flatnonzero(rng.random(len(whole.items)) < self.rate)
        items = np.insert(whole.items, rows, self.similar[whole.items[rows]])
        offsets = whole.offsets + np.searchsorted(rows, whole.offsets)
        return self.originals.changed(Sequences(items, offsets))
