"""Tables whose columns already have types: Parquet and DataFrames."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dr4sr.data.logs.lists import is_list, list_lengths
from dr4sr.data.logs.table import SAMPLE_ROWS, Table, leaves
from dr4sr.data.sequences import offsets_of


def parquet_table(path: Path) -> Table:
    with pq.ParquetFile(path) as file:
        first = next(file.iter_batches(SAMPLE_ROWS, use_threads=False), None)
        head = file.schema_arrow.empty_table() if first is None else pa.Table.from_batches([first])
    names = [name for name in head.column_names if not name.startswith("__index_level_")]

    def read(index: int) -> pa.ChunkedArray:
        with pq.ParquetFile(path) as file:
            return file.read([names[index]])[names[index]]

    return _flat_table(names, [head[name] for name in names], read, "Parquet")


def frame_table(frame: pd.DataFrame) -> Table:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    heads = [_sample(frame.iloc[:SAMPLE_ROWS, index]) for index in range(len(names))]
    return _flat_table(names, heads, lambda index: _to_arrow(frame.iloc[:, index]), "a DataFrame")


def _flat_table(
    names: list[str],
    heads: list[pa.ChunkedArray],
    read_column: Callable[[int], pa.ChunkedArray],
    form: str,
) -> Table:
    """Each field of a struct, or of a list of structs, is a column named like `events.ts`."""
    fields = [
        (index, name, values)
        for index, head in enumerate(heads)
        for name, values in _fields(names[index], head)
    ]

    def read(indices: Sequence[int]) -> list[pa.ChunkedArray]:
        wanted = [fields[index][:2] for index in indices]
        whole = {top: dict(_fields(names[top], read_column(top))) for top in dict(wanted)}
        return [whole[top][name] for top, name in wanted]

    sample = zip(*(_cells(values) for _, _, values in fields), strict=True)
    return Table([name for _, name, _ in fields], [list(row) for row in sample], read, form)


def _fields(name: str, column: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    if pa.types.is_struct(column.type):
        for field, values in zip(column.type, column.flatten(), strict=True):
            yield from _fields(f"{name}.{field.name}", values)
    elif is_list(column) and pa.types.is_struct(column.type.value_type):
        offsets = offsets_of(list_lengths(column))
        for inner, values in _fields(name, pc.list_flatten(column)):
            lists = pa.LargeListArray.from_arrays(offsets, values.combine_chunks())
            yield inner, pa.chunked_array([lists])
    else:
        is_coded = pa.types.is_dictionary(column.type)
        yield name, column.cast(column.type.value_type) if is_coded else column


def _cells(column: pa.ChunkedArray) -> list[str]:
    return ["|".join(leaves(value)) for value in column.to_pylist()]


def _sample(column: pd.Series) -> pa.ChunkedArray:
    try:
        return _to_arrow(column)
    except pa.ArrowException, OverflowError:  # A column that is not used may hold anything.
        return _to_arrow(column.astype(str))


def _to_arrow(column: pd.Series) -> pa.ChunkedArray:
    # Arrow would shift times of mixed zones, refuse mixed types, and store a UUID as bytes.
    if column.dtype == object and not column.head(SAMPLE_ROWS).map(pd.api.types.is_list_like).any():
        column = column.astype("string")
    array = pa.array(column, from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
