"""Writing recommendations to a file, a part at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from dr4sr.artifacts.files import replacing
from dr4sr.errors import UserError


def _arrow(part: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(part, preserve_index=False)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if column.type not in (pa.string(), pa.large_string()):
        return column
    return pc.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1")


def _csv(parts: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    for number, table in enumerate(map(_arrow, parts)):
        safe = pa.table([_as_text(column) for column in table.columns], table.column_names)
        pyarrow.csv.write_csv(safe, file, pyarrow.csv.WriteOptions(include_header=number == 0))


def _parquet(parts: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    tables = map(_arrow, parts)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _json_lines(parts: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    for part in filter(len, parts):
        file.write(part.to_json(orient="records", lines=True, double_precision=15).encode())


_WRITERS = {".csv": _csv, ".parquet": _parquet, ".jsonl": _json_lines}


def check_destination(path: Path, overwrite: bool) -> Path:
    path = path.expanduser()
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"--to must end in one of {', '.join(_WRITERS)}, and {path} does not.")
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists. Choose another --to, or add --overwrite.")
    return path


def write_tables(parts: Iterable[pd.DataFrame], path: Path) -> int:
    """The file appears whole. Returns the number of rows."""
    sizes: list[int] = []

    def counted(part: pd.DataFrame) -> pd.DataFrame:
        sizes.append(len(part))
        return part

    with replacing(path) as file:
        _WRITERS[path.suffix.lower()](map(counted, parts), file)
    return sum(sizes)
