"""Tables whose columns already have types: Parquet and DataFrames."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from dr4sr.data.logs.table import SAMPLE_ROWS, Table


def parquet_table(path: Path) -> Table:
    """One file, or a folder of parts."""
    data = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    names = [name for name in data.schema.names if not name.startswith("__index_level_")]
    return Table(
        names,
        sample=_as_cells(data.head(SAMPLE_ROWS, columns=names).to_pandas(ignore_metadata=True)),
        read=lambda indices: data.to_table(columns=[names[index] for index in indices]).columns,
        form="Parquet",
    )


def frame_table(frame: pd.DataFrame) -> Table:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)

    def read(indices: Sequence[int]) -> list[pa.ChunkedArray]:
        return [_to_arrow(frame.iloc[:, index]) for index in indices]

    names = [str(name) for name in frame.columns]
    return Table(names, _as_cells(frame.head(SAMPLE_ROWS)), read, form="a DataFrame")


def _to_arrow(column: pd.Series) -> pa.ChunkedArray:
    # Arrow would shift times of mixed zones, refuse mixed types, and store a UUID as bytes.
    if column.dtype == object and not column.head(SAMPLE_ROWS).map(pd.api.types.is_list_like).any():
        column = column.astype("string")
    array = pa.array(column, from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _as_cells(frame: pd.DataFrame) -> list[list[str]]:
    cells = frame.astype(object).where(frame.notna(), "")
    return [[str(cell) for cell in row] for row in cells.to_numpy()]
