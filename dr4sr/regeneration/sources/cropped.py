"""Cropping (Xie et al., 2022)."""

import numpy as np

from dr4sr.config.bounds import Share
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.regeneration.source import SequenceSource, SourceData


def random_runs(whole: Sequences, share: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The first row and the length of a run with this share of each sequence, or two items."""
    lengths = np.maximum((share * whole.lengths).astype(np.int64), 2)
    return whole.offsets[:-1] + rng.integers(whole.lengths - lengths + 1), lengths


class Cropped(SequenceSource):
    def __init__(self, data: SourceData, share: Share = 0.6) -> None:
        self.originals, self.share = data.originals, share

    def draw(self, rng: np.random.Generator) -> UserSequences:
        whole = self.originals.sequences
        return self.originals.changed(whole.cut(*random_runs(whole, self.share, rng)))
