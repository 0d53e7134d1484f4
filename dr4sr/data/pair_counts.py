"""How often one item follows another, with nearer pairs counting for more."""

import numpy as np
from scipy.sparse import csr_array

from dr4sr.data.sequences import Sequences


def pair_counts(
    sequences: Sequences, item_count: int, window: int = 10, decay: float = 1.0
) -> csr_array:
    """[from, to]: the sum of 1 / distance**decay over pairs at most `window` positions apart."""
    shape, remaining = (item_count, item_count), sequences.remaining
    counts = csr_array(shape, dtype=np.float32)
    for distance in range(1, window + 1):
        rows = np.flatnonzero(remaining >= distance)
        weights = np.full(len(rows), distance**-decay, np.float32)
        counts += csr_array(
            (weights, (sequences.items[rows], sequences.items[rows + distance])), shape
        )
    return counts
