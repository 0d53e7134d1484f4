"""Random views of sequences, for contrastive learning."""

import numpy as np
from numpy.typing import NDArray

from dr4sr.data.sequences import Sequences

_CROP, _MASK, _REORDER = range(3)


def draw_views(
    sequences: Sequences, crop: float, mask: float, reorder: float, rng: np.random.Generator
) -> tuple[Sequences, NDArray[np.bool_]]:
    """One view of each sequence, and which of the views' rows are masked.

    With equal chances, a view keeps a run of `crop` of the items (at least one), masks `mask` of
    them, or shuffles a run of `reorder` of them. Each count is rounded down.
    """
    lengths, owners, positions = sequences.lengths, sequences.owners, sequences.positions
    kinds = rng.integers(3, size=len(sequences))
    counts = (np.array([crop, mask, reorder])[kinds] * lengths + 1e-9).astype(np.int64)
    counts = np.maximum(counts, kinds == _CROP)
    starts = rng.integers(lengths - counts + 1)[owners]
    kinds, counts, noise = kinds[owners], counts[owners], rng.random(len(owners))
    in_run = (starts <= positions) & (positions < starts + counts)
    rows = np.arange(len(owners))
    order = np.argsort(
        np.where(in_run & (kinds == _REORDER), rows - positions + starts + noise, rows)
    )
    masked = (kinds == _MASK) & (positions[np.argsort(owners + noise)] < counts)
    kept = in_run | (kinds != _CROP)
    return Sequences(sequences.items[order], sequences.offsets).keep(kept), masked[kept]
