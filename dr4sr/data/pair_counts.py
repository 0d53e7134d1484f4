"""How often one item follows another, with nearer pairs counting for more."""

import numpy as np
from scipy.sparse import csr_array

from dr4sr.data.sequences import Ints, Sequences


def pair_counts(
    sequences: Sequences,
    item_count: int,
    window: int = 10,
    decay: float = 1.0,
    starts: Ints | None = None,
    backward: bool = False,
) -> csr_array:
    """[from, to]: the sum of 1 / distance**decay over pairs at most `window` positions apart.

    `starts` are the rows that a pair may begin at. With `backward`, it ends at an earlier row.
    """
    shape, step = (item_count, item_count), -1 if backward else 1
    starts = np.arange(len(sequences.items)) if starts is None else starts
    before = sequences.positions[starts]
    room = before if backward else sequences.lengths[sequences.owners[starts]] - before - 1
    counts = csr_array(shape, dtype=np.float32)
    for distance in range(1, window + 1):
        rows = starts[room >= distance]
        weights = np.full(len(rows), distance**-decay, np.float32)
        counts += csr_array(
            (weights, (sequences.items[rows], sequences.items[rows + step * distance])), shape
        )
    return counts
