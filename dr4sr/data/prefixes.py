"""Finding the prefixes that several sequences share."""

import numpy as np

from dr4sr.data.sequences import Ints, Sequences


def groups(*columns: Ints) -> tuple[Ints, Ints]:
    """The first index of each distinct combination, in sorted order, and each index's group."""
    # One key sorts several times as fast as `lexsort`.
    shifted = [column - column.min(initial=0) for column in columns]
    keys = np.ravel_multi_index(shifted, [column.max(initial=0) + 1 for column in shifted])
    order = np.argsort(keys, kind="stable")
    is_new = np.diff(keys[order], prepend=-1) != 0
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(is_new) - 1
    return order[is_new], group


def first_equal_rows(sequences: Sequences, kinds: Ints | None = None) -> Ints:
    """For each row, the first that ends the same prefix, in a sequence of the same kind."""
    found, members = np.arange(len(sequences.items)), np.arange(len(sequences))
    group = np.zeros_like(members) if kinds is None else kinds
    for position in range(sequences.lengths.max(initial=0)):
        # A sequence that has parted from all others shares no longer prefix.
        going = (sequences.lengths[members] > position) & (np.bincount(group)[group] > 1)
        if not len(members := members[going]):
            break
        rows = sequences.offsets[members] + position
        first, group = groups(group[going], sequences.items[rows])
        found[rows] = rows[first[group]]
    return found
