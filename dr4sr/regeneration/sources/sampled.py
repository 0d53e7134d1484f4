"""GenPAS (Lee et al., 2025): one input and one target, sampled in three steps."""

from typing import Annotated

import numpy as np

from dr4sr.config.bounds import Bounds
from dr4sr.data.provenance import UserSequences
from dr4sr.regeneration.source import SequenceSource, SourceData

Exponent = Annotated[float, Bounds(-8, 8)]


class Sampled(SequenceSource):
    """A sequence, a target in it, and then a start for the input.

    Their chances grow with the sequence's number of targets to the power `alpha`, the target's
    position to the power `beta`, and the start's position to the power `gamma`.
    """

    last_only = True

    def __init__(
        self, data: SourceData, alpha: Exponent = 1.0, beta: Exponent = 0.0, gamma: Exponent = 0.0
    ) -> None:
        self.originals = data.originals
        weights = (self.originals.sequences.lengths - 1.0) ** alpha
        self.chances, places = weights / weights.sum(), np.arange(1.0, data.max_length + 1)
        self.targets, self.starts = np.cumsum(places**beta), np.cumsum(places**gamma)

    def draw(self, rng: np.random.Generator) -> UserSequences:
        count = len(self.originals)
        chosen = self.originals.take(rng.choice(count, count, p=self.chances))
        whole = chosen.sequences
        ends = 1 + np.searchsorted(
            self.targets, rng.random(count) * self.targets[whole.lengths - 2]
        )
        starts = np.searchsorted(self.starts, rng.random(count) * self.starts[ends - 1])
        return chosen.changed(whole.cut(whole.offsets[:-1] + starts, ends + 1 - starts))
