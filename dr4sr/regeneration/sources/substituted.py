"""Substitution by similar items, as in CoSeRec (Liu et al., 2021)."""

import numpy as np

from dr4sr.config.bounds import Share
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.regeneration.source import SequenceSource, SourceData
from dr4sr.teacher.counts import PAIR_VALUES, pair_cells
from dr4sr.teacher.events import Events
from dr4sr.teacher.neighbours import Neighbours


def most_similar(data: SourceData) -> Ints:
    """Each item's nearest by co-occurrence, normalised for popularity, or else itself."""
    table, column = Neighbours(data.item_count, 1, 0), PAIR_VALUES.index("mutual lift")
    cells = pair_cells(Events(data.histories, data.item_count))
    table.fill((rows, items, values[:, column], values[:, :0]) for rows, items, _, values in cells)
    nearest = table.items[:-1, 0].numpy()
    return np.where(nearest < data.item_count, nearest, np.arange(data.item_count))


class Substituted(SequenceSource):
    def __init__(self, data: SourceData, rate: Share = 0.1) -> None:
        self.originals, self.rate, self.similar = data.originals, rate, most_similar(data)

    def draw(self, rng: np.random.Generator) -> UserSequences:
        whole = self.originals.sequences
        chosen = rng.random(len(whole.items)) < self.rate
        items = np.where(chosen, self.similar[whole.items], whole.items)
        return self.originals.changed(Sequences(items, whole.offsets))
