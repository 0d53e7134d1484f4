"""Frequent patterns: subsequences within a window that enough sequences hold."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from dr4sr.data.sequences import Ints, Sequences, spans
from dr4sr.data.windows import chunk_bounds
from dr4sr.errors import UserError
from dr4sr.progress import progress

MAX_PATTERNS = 30_000_000
_OCCURRENCES_PER_CHUNK = 1 << 20


def mine(sequences: Sequences, alpha: int, beta: int) -> Sequences:
    """The patterns that span at most `alpha` positions in at least `beta` sequences.

    They come shortest first, and in order of their items within one length. Patterns with different
    first items never meet, so the work is done a few first items at a time.
    """
    item_count = int(sequences.items.max(initial=0)) + 1
    counts = np.bincount(sequences.items, minlength=item_count)
    by_item = np.argsort(sequences.items, kind="stable")
    bounds = np.append(0, np.cumsum(counts))[
        chunk_bounds(counts, _OCCURRENCES_PER_CHUNK >> alpha - 1)
    ]
    tables: list[Ints] = []
    with progress("Mining", len(by_item)) as report:
        for low, high in pairwise(bounds):
            tables.extend(_grow(sequences, by_item[low:high], item_count, alpha, beta))
            if sum(map(len, tables)) > MAX_PATTERNS:
                raise UserError(
                    f"There are more than {MAX_PATTERNS:,} patterns. Raise --beta or lower --alpha."
                )
            report(int(high))
    tables.sort(key=lambda table: table.shape[1])
    return Sequences.concatenate(
        Sequences.from_lengths(table.ravel(), np.full(len(table), table.shape[1]))
        for table in tables
    )


def _grow(sequences: Sequences, starts: Ints, base: int, alpha: int, beta: int) -> Iterator[Ints]:
    """One table of patterns per length, from their occurrences that begin at rows `starts`."""
    owners = sequences.owners[starts]
    limits = np.minimum(starts + alpha, sequences.offsets[owners + 1])
    firsts, pattern = np.unique(sequences.items[starts], return_inverse=True)
    table, ends = firsts[:, None], starts
    while len(ends):
        # Only a frequent pattern can grow into one, so each occurrence takes one more item.
        room = limits - ends - 1
        ends = spans(ends + 1, room)
        owners, limits, pattern = (np.repeat(column, room) for column in (owners, limits, pattern))
        pattern, keys = pd.factorize(pattern * base + sequences.items[ends])
        holders = np.sort(pattern * len(sequences) + owners)
        holders = holders[np.diff(holders, prepend=-1) > 0]
        frequent = np.flatnonzero(np.bincount(holders // len(sequences)) >= beta)
        frequent = frequent[np.argsort(keys[frequent])]
        table = np.column_stack([table[keys[frequent] // base], keys[frequent] % base])
        yield table
        renumbered = np.full(len(keys), -1)
        renumbered[frequent] = np.arange(len(frequent))
        pattern = renumbered[pattern]
        alive = pattern >= 0
        ends, owners, limits, pattern = (
            column[alive] for column in (ends, owners, limits, pattern)
        )
