"""The three parts of the paper's training set, which are the same in every epoch."""

import numpy as np

from dr4sr.data.traced import Traced
from dr4sr.regeneration.source import Material, SequenceSource


class Fixed(SequenceSource):
    sequences: Traced

    def draw(self, rng: np.random.Generator) -> Traced:
        return self.sequences


class Original(Fixed):
    def __init__(self, material: Material) -> None:
        self.sequences = material.originals()


class Mined(Fixed):
    def __init__(self, material: Material) -> None:
        self.sequences = Traced.of(material.patterns())


class Generated(Fixed):
    def __init__(self, material: Material) -> None:
        self.sequences = material.generated()
