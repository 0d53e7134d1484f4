"""What the teacher counts: about pairs of items, and about each item."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, diags_array

from dr4sr.data.examples import Floats
from dr4sr.data.pair_counts import pair_counts
from dr4sr.data.sequences import Ints, spans
from dr4sr.teacher.events import Events
from dr4sr.teacher.neighbours import Cells, largest_of, rows_by_item

PAIR_VALUES = ("next", "near", "before", "together", "soon", "strong", "lift", "mutual lift")
ITEM_VALUES = 9
_NEAR, _TOGETHER = 10, 50
# One very popular item's pairs are summed in parts of this many of its events.
_MOST_STARTS = 100_000
_HOP_WIDTH = 48
_MOST_CELLS = 16_000_000
_HOP_BLOCK = 2048
_HALF_LIVES = (0.2, 0.05, 0.01)


def pair_cells(events: Events) -> Iterator[Cells]:
    """log(1 + value) for each of `PAIR_VALUES`, of an earlier item and a candidate."""
    counts = events.counts + 5.0
    for starts in rows_by_item(events.sequences, events.item_count, _TOGETHER):
        keys, sums = np.empty(0, np.int64), np.empty((6, 0), np.float32)
        for first in range(0, len(starts), _MOST_STARTS):
            more, weights = _pairs(events, starts[first : first + _MOST_STARTS])
            keys, group = np.unique(np.concatenate([keys, more]), return_inverse=True)
            sums = np.stack(
                [np.bincount(group, np.append(*both)) for both in zip(sums, weights, strict=True)]
            ).astype(np.float32)
        rows, columns = np.divmod(keys, events.item_count)
        _, near, before, together, _, _ = sums
        scale = (10 / np.sqrt(counts[rows] * counts[columns])).astype(np.float32)
        values = np.log1p([*sums, scale * near, scale * (near + before + 0.1 * together)])
        votes = values[1] + values[6] + 0.3 * (values[2] + values[7])
        yield rows, columns, votes, values.T


def _pairs(events: Events, starts: Ints) -> tuple[Ints, list[Floats]]:
    """Each pair of a row in `starts` and another of its user's, with its weight in each sum."""
    sequences = events.sequences
    positions = sequences.positions[starts]
    back = np.minimum(positions, _TOGETHER)
    ahead = np.minimum(sequences.lengths[sequences.owners[starts]] - positions - 1, _TOGETHER)
    first, second = np.repeat(starts, back + ahead + 1), spans(starts - back, back + ahead + 1)
    apart = sequences.items[first] != sequences.items[second]
    first, second = first[apart], second[apart]

    # Weights are looked up by the signed distance.
    steps, index = np.arange(-_TOGETHER, _TOGETHER + 1), second - first + _TOGETHER
    size = np.abs(steps).clip(1).astype(np.float32)
    near = (size <= _NEAR) / np.sqrt(size)
    kernels = (steps > 0) * (size <= 2) / size**2, (steps > 0) * near, (steps < 0) * near, size**0
    weights = [kernel[index] for kernel in kernels]
    soon = strong = np.zeros(len(first), np.float32)
    if events.times is not None:
        gaps = (events.times[second] - events.times[first]) / events.typical_gap
        soon = (gaps > 0) / np.sqrt(1 + np.abs(gaps), dtype=np.float32)
    if events.strengths is not None:
        strong = weights[1] * events.strengths[second]
    keys = sequences.items[first] * events.item_count + sequences.items[second]
    return keys, [*weights, soon, strong]


def lift_table(events: Events) -> csr_array:
    """`near` over the square root of both items' counts, with far more neighbours than are kept."""
    sequences, count, rng = events.sequences, events.item_count, np.random.default_rng(0)
    scale, width = diags_array(1 / np.sqrt(events.counts + 5.0)), max(_MOST_CELLS // count, 32)
    table = csr_array((count, count), dtype=np.float32)
    for starts in rows_by_item(sequences, count, _NEAR):
        near = pair_counts(sequences, count, _NEAR, 0.5, starts)
        table += largest_of(csr_array(scale @ near @ scale, dtype=np.float32), width, rng)
    table.setdiag(0)
    return table


def two_hop_cells(table: csr_array, onward: bool) -> Iterator[Cells]:
    """Links between items that may never have met.

    Each is the cosine of one item's row with the other's row or, if `onward`, with its column.
    """
    rng = np.random.default_rng(0)
    rows = _unit_rows(largest_of(table, _HOP_WIDTH, rng))
    others = _unit_rows(csr_array(table.T)) if onward else rows
    # Cut as well, or an item in many rows would cost the square of their number.
    columns = largest_of(csr_array(others.T), _HOP_WIDTH, rng)
    for first in range(0, rows.shape[0], _HOP_BLOCK):
        cells = (rows[first : first + _HOP_BLOCK] @ columns).tocoo()
        own = cells.row.astype(np.int64) + first
        cosines = np.where(own == cells.col, 0, cells.data)
        yield own, cells.col, cosines, np.sqrt(cosines)[:, None]


def _unit_rows(table: csr_array) -> csr_array:
    return csr_array(diags_array(1 / np.sqrt(table.power(2).sum(1) + 1e-9)) @ table)


def item_values(events: Events) -> Floats:
    """[items, `ITEM_VALUES`]: counts, trends, age, and how often it is repeated or strong."""
    sequences, counts, ages = events.sequences, events.counts, events.ages

    def total(weights: Floats | None) -> Floats:
        return np.bincount(sequences.items, weights, events.item_count).astype(np.float32)

    recent = [np.log1p(total(0.5 ** (ages / half_life))) for half_life in _HALF_LIVES]
    users = np.unique(sequences.owners * events.item_count + sequences.items) % events.item_count
    repeats = counts - np.bincount(users, minlength=events.item_count)
    oldest = np.zeros(events.item_count, np.float32)
    np.maximum.at(oldest, sequences.items, ages)
    strengths = total(ages * 0 if events.strengths is None else events.strengths)
    rates = [part / (counts + 2) for part in (repeats, strengths, total(ages))]
    columns = [np.log1p(counts), *recent, counts == 0, np.log(oldest + 0.01), *rates]
    return np.stack(columns, 1).astype(np.float32)
