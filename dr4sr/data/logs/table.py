"""What every kind of file offers: column names, a few rows, and chosen columns in full."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pyarrow as pa

SAMPLE_ROWS = 200
_BATCH_ROWS = 2048


@dataclass(frozen=True)
class Table:
    names: list[str]
    # The first rows, as text, with one cell for each name.
    sample: list[list[str]]
    read: Callable[[Sequence[int]], list[pa.ChunkedArray]]
    # How it is stored, in words.
    form: str
    # Without a header, the names are the columns' numbers.
    has_header: bool = True
    # The number by which the user knows the first row of data.
    first_row: int = 1
    left_out: dict[str, int] = field(default_factory=dict)


def to_columns(rows: Iterable[Sequence[Any]], types: Sequence[Any]) -> list[pa.ChunkedArray]:
    """Transpose rows, holding only a batch of them as Python objects at a time."""
    chunks: list[list[pa.Array]] = [[] for _ in types]
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH_ROWS)):
        for column, values, kind in zip(chunks, zip(*batch, strict=True), types, strict=True):
            column.append(pa.array(values, kind))
    return [pa.chunked_array(column, kind) for column, kind in zip(chunks, types, strict=True)]


def leaves(value: Any) -> list[str]:
    """The texts in a cell that may hold lists within lists."""
    if isinstance(value, list | tuple):
        return [leaf for part in value for leaf in leaves(part)]
    text = "" if value is None else str(value).strip()
    return [text] if text else []
