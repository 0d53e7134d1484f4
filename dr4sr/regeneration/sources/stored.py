"""The three parts of the paper's training set, which are the same in every epoch."""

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
