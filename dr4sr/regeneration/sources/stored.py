"""The three parts of the paper's training set, which are the same in every epoch."""

import numpy as np

from dr4sr.data.traced import Traced
from dr4sr.regeneration.source import SequenceSource, SourceData


class Fixed(SequenceSource):
    sequences: Traced

    def draw(self, rng: np.random.Generator) -> Traced:
        return self.sequences


class Original(Fixed):
    def __init__(self, data: SourceData) -> None:
        self.sequences = data.originals


class Mined(Fixed):
    needs = ("patterns",)

    def __init__(self, data: SourceData) -> None:
        self.sequences = Traced.of(data.patterns)


class Generated(Fixed):
    needs = ("generated",)

    def __init__(self, data: SourceData) -> None:
        self.sequences = data.generated
