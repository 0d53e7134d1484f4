"""Sequences that exist before training: the paper's three parts, and stored passes."""

from collections.abc import Sequence

import numpy as np

from dr4sr.data.provenance import UserSequences
from dr4sr.regeneration.source import SequenceSource, SourceData


class Fixed(SequenceSource):
    sequences: UserSequences

    def draw(self, rng: np.random.Generator) -> UserSequences:
        return self.sequences


class Original(Fixed):
    def __init__(self, data: SourceData) -> None:
        self.sequences = data.originals


class Mined(Fixed):
    needs = ("patterns",)

    def __init__(self, data: SourceData) -> None:
        self.sequences = UserSequences.of(data.patterns)


class Generated(Fixed):
    needs = ("generated",)

    def __init__(self, data: SourceData) -> None:
        self.sequences = data.generated


class Passes(SequenceSource):
    """One of the passes that were drawn ahead of training."""

    def __init__(self, passes: Sequence[UserSequences]) -> None:
        self.passes = passes

    def draw(self, rng: np.random.Generator) -> UserSequences:
        return self.passes[int(rng.integers(len(self.passes)))]
