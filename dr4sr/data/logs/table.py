"""What every kind of file offers: column names, a few rows, and chosen columns in full."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pyarrow as pa

from dr4sr.data.sequences import Ints

SAMPLE_ROWS = 200
_BATCH_ROWS = 2048


@dataclass(frozen=True)
class Table:
    names: list[str]
    # The first rows, as text, with one cell for each name. A list is written `a|b`.
    sample: list[list[str]]
    read: Callable[[Sequence[int]], list[pa.ChunkedArray]]
    # How it is stored, in words.
    form: str
    # Without a header, the names are the columns' numbers.
    has_header: bool = True
    # Where the user finds a row of data, given its index.
    locate: Callable[[int], str] = lambda row: f"Row {row + 1:,}"
    # Each row's part of a given split. Call it after `read`.
    parts: Callable[[], Ints | None] = lambda: None
    left_out: dict[str, int] = field(default_factory=dict)
    # What `read` had to assume.
    notes: set[str] = field(default_factory=set)

    def values(self, index: int) -> list[str]:
        """The filled cells of a column in the sample."""
        return [row[index] for row in self.sample if row[index]]


def mostly(pattern: str, values: Sequence[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(pattern, value)) for value in values) > len(values)


def to_columns(rows: Iterable[Sequence[Any]], types: Sequence[Any]) -> list[pa.ChunkedArray]:
    """Transpose rows, holding only a batch of them as Python objects at a time."""
    chunks: list[list[pa.Array]] = [[] for _ in types]
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH_ROWS)):
        for column, values, kind in zip(chunks, zip(*batch, strict=True), types, strict=True):
            column.append(pa.array(values, kind))
    return [pa.chunked_array(column, kind) for column, kind in zip(chunks, types, strict=True)]


def leaves(value: Any) -> list[str]:
    """The texts in a cell that may hold lists within lists. A missing value is the empty text."""
    if isinstance(value, list | tuple):
        return [leaf for part in value for leaf in leaves(part)]
    return ["" if value is None else str(value).strip()]
