"""Sparse item-by-item tables, which keep a fixed number of neighbours for each item."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from dr4sr.data.examples import Floats
from dr4sr.data.sequences import Ints, Sequences, offsets_of, spans
from dr4sr.data.windows import chunk_bounds

# The rows, columns, votes and [cells, values] of some whole rows of a table, in the order of rows.
Cells = tuple[Ints, Ints, Floats, Floats]
_PAIRS_PER_BLOCK = 4_000_000


class Neighbours(nn.Module):
    """For each item, the `width` others with its largest votes, and some values for each.

    The number `item_count` pads: as a neighbour, and as a last row that has none.
    """

    items: Tensor
    votes: Tensor
    values: Tensor

    def __init__(self, item_count: int, width: int, values: int) -> None:
        super().__init__()
        shape = item_count + 1, min(width, item_count)
        self.register_buffer("items", torch.full(shape, item_count, dtype=torch.int32))
        self.register_buffer("votes", torch.zeros(shape, dtype=torch.float16))
        self.register_buffer("values", torch.zeros(*shape, values, dtype=torch.float16))

    def fill(self, blocks: Iterable[Cells]) -> None:
        rng = np.random.default_rng(0)
        self.items.fill_(len(self.items) - 1)
        self.votes.zero_()
        self.values.zero_()
        for rows, columns, votes, values in blocks:
            cells, places = largest(rows, votes, self.items.shape[1], rng)
            for table, found in ((self.items, columns), (self.votes, votes), (self.values, values)):
                table.numpy()[rows[cells], places] = found[cells]


def largest(rows: Ints, values: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The cells with each row's `count` largest positive values, and their places in their rows.

    `rows` is sorted. Ties are broken at random, never by the order of ids.
    """
    order = np.argsort(rows + 1 / (1.0 + values * rng.uniform(1, 1.001, len(values)) + 1e-9))
    sizes = np.bincount(rows - rows[:1].sum())
    places = spans(np.zeros_like(sizes), sizes)
    kept = (places < count) & (values[order] > 0)
    return order[kept], places[kept]


def largest_of(table: csr_array, count: int, rng: np.random.Generator) -> csr_array:
    cells = table.tocoo()
    kept = largest(cells.row.astype(np.int64), cells.data, count, rng)[0]
    return csr_array((cells.data[kept], (cells.row[kept], cells.col[kept])), table.shape)


def rows_by_item(sequences: Sequences, item_count: int, window: int) -> Iterator[Ints]:
    """The rows of some items at a time. All of a large log's pairs would not fit in memory."""
    items = sequences.items
    pairs = np.minimum(sequences.lengths, 2 * window)[sequences.owners]
    order, offsets = np.argsort(items), offsets_of(np.bincount(items, minlength=item_count))
    costs = np.bincount(items, pairs, item_count).astype(np.int64)
    for low, high in pairwise(chunk_bounds(costs, _PAIRS_PER_BLOCK)):
        yield order[offsets[low] : offsets[high]]
