"""Fitting long histories to a model that reads a limited number of items."""

import numpy as np

from dr4sr.data.sequences import Ints, Sequences, spans


def windows(sequences: Sequences, size: int, last_only: bool) -> tuple[Sequences, Ints]:
    """Runs of two to `size` items, counted from each sequence's end, and where each came from.

    Neighbouring runs share one item, so every item but the first is a target exactly once.
    """
    counts = np.maximum(-((1 - sequences.lengths) // (size - 1)), 0)
    if last_only:
        counts = np.minimum(counts, 1)
    owners = np.repeat(np.arange(len(sequences)), counts)
    ends = sequences.offsets[1:][owners] - spans(np.zeros_like(counts), counts) * (size - 1)
    starts = np.maximum(ends - size, sequences.offsets[owners])
    return sequences.cut(starts, ends - starts), owners


def chunk_bounds(costs: Ints, budget: int) -> Ints:
    """Cut points that split `costs` into consecutive non-empty runs of about `budget` each."""
    chunks = (np.cumsum(costs) - costs) // budget
    return np.append(np.flatnonzero(np.diff(chunks, prepend=-1)), len(costs))
