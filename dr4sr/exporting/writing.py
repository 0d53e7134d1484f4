"""Writing a table that comes in pieces."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq


def _write(writer: Callable[..., Any], path: Path, pieces: Iterable[pa.Table]) -> None:
    rest = iter(pieces)
    first = next(rest)
    with writer(str(path), first.schema) as sink:
        for piece in chain([first], rest):
            sink.write_table(piece)


def write_parquet(path: Path, pieces: Iterable[pa.Table]) -> None:
    _write(pq.ParquetWriter, path, pieces)


def write_csv(path: Path, pieces: Iterable[pa.Table]) -> None:
    _write(pyarrow.csv.CSVWriter, path, pieces)


def write_lines(
    path: Path, pieces: Iterable[pa.Table], separator: str, header: str | None = None
) -> None:
    """Cells with no quoting. A list is its values with spaces between, and a null is empty."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        if header:
            print(header, file=file)
        for piece in pieces:
            cells = [_text(column) for column in piece.columns]
            lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
            print("\n".join(lines.to_pylist()), file=file)


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        return pc.binary_join(column.cast(pa.large_list(pa.string())), " ")
    return column.cast(pa.string())
