"""Reordering (Xie et al., 2022): a run of each sequence is shuffled."""

import numpy as np

from dr4sr.config.bounds import Share
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences, spans
from dr4sr.regeneration.source import SequenceSource, SourceData
from dr4sr.regeneration.sources.cropped import random_runs


class Reordered(SequenceSource):
    def __init__(self, data: SourceData, share: Share = 0.6) -> None:
        self.originals, self.share = data.originals, share

    def draw(self, rng: np.random.Generator) -> UserSequences:
        whole = self.originals.sequences
        rows, items = spans(*random_runs(whole, self.share, rng)), whole.items.copy()
        items[rows] = items[rows[np.argsort(whole.owners[rows] + rng.random(len(rows)))]]
        return self.originals.changed(Sequences(items, whole.offsets))
