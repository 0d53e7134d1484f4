"""A folder of files: the parts of one table, or a given split."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatch
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from dr4sr.config.data import DataConfig
from dr4sr.data.log import Part, plural
from dr4sr.data.logs.files import JSON, PARQUET, WORKBOOKS, reading, uncompressed
from dr4sr.data.logs.lines import USER_LINES
from dr4sr.data.logs.table import SAMPLE_ROWS, Table
from dr4sr.data.sequences import Ints, offsets_of
from dr4sr.errors import UserError

_SUFFIXES = (*PARQUET, *WORKBOOKS, *JSON, ".csv", ".tsv", ".txt", ".dat", ".inter", "")
_PARTS = {
    **dict.fromkeys(("train", "training", "trainset"), Part.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval", "validset"), Part.VALIDATION),
    **dict.fromkeys(("test", "testing", "testset"), Part.TEST),
}
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, month in enumerate(_MONTHS.split(), 1)
    for spelling in (month, month[:3])
}
# Hashes, UUIDs and the values of Hive partitions, which differ among the parts of one table.
_SERIALS = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)[0-9a-f]{6,}|=[^/]*(?=/)"


def folder_table(
    folder: Path, config: DataConfig, open_file: Callable[[Path, DataConfig], Table]
) -> Table:
    files = _data_files(folder, config.files)
    parts = _given_split(folder, files)
    if config.files is None:
        _refuse_different_names(folder, files)
    tables = [open_file(folder / file, config) for file in files]
    if any(table.form == USER_LINES for table in tables):
        # Alone, a file whose lines all have one length could be a table.
        as_lines = replace(config, layout="sequences")
        tables = [
            table if table.has_header else open_file(folder / file, as_lines)
            for file, table in zip(files, tables, strict=True)
        ]
    partitions = [dict(re.findall(r"([^/=]+)=([^/]*)/", file.as_posix())) for file in files]
    first, own = tables[0], tables[0].names
    for file, table, partition in zip(files, tables, partitions, strict=True):
        if sorted(table.names) != sorted(own) or partition.keys() != partitions[0].keys():
            raise UserError(
                f"{folder} holds different tables: {files[0]} has the columns {own}, and {file} "
                f"has {table.names}. Name one file, or choose with --set 'data.files=PATTERN'."
            )
    names = own + [name for name in partitions[0] if name not in own]
    sizes = np.zeros(len(files), np.int64)
    notes: set[str] = set()

    def place(table: Table, index: int) -> int:
        return index if table.names == own else table.names.index(own[index])

    def read_file(number: int, indices: Sequence[int]) -> list[pa.ChunkedArray]:
        table, stored = tables[number], [index for index in indices if index < len(own)] or [0]
        with reading(folder / files[number]):
            columns = dict(zip(stored, table.read([place(table, i) for i in stored]), strict=True))
        sizes[number] = len(columns[stored[0]])
        notes.update(table.notes)
        for index in set(indices) - set(stored):
            value = _partition_value(partitions[number][names[index]])
            columns[index] = pa.chunked_array([pa.repeat(value, sizes[number])])
        return [columns[index] for index in indices]

    def read(indices: Sequence[int]) -> list[pa.ChunkedArray]:
        by_file = [read_file(number, indices) for number in range(len(files))]
        return [_concatenate(pieces) for pieces in zip(*by_file, strict=True)]

    def locate(row: int) -> str:
        starts = offsets_of(sizes)
        number = int(np.searchsorted(starts, row, "right")) - 1
        return f"{tables[number].locate(row - starts[number])} of {files[number]}"

    sample = (
        [row[place(table, index)] for index in range(len(own))]
        + [_partition_value(partition[name]) for name in names[len(own) :]]
        for table, partition in zip(tables, partitions, strict=True)
        for row in table.sample
    )
    return Table(
        names,
        list(islice(sample, SAMPLE_ROWS)),
        read,
        form=f"{plural(len(files), 'file')}, from {files[0]} to {files[-1]}, in {first.form}",
        has_header=first.has_header,
        locate=locate,
        parts=lambda: None if parts is None else np.repeat(parts, sizes),
        left_out=dict(sum((Counter(table.left_out) for table in tables), Counter[str]())),
        notes=notes,
    )


def _data_files(folder: Path, pattern: str | None) -> list[Path]:
    """Relative to the folder, in natural order."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = [
        file
        for file in found
        if not any(name.startswith((".", "_", "~$")) for name in file.parts)
        and (folder / file).stat().st_size
        and (fnmatch(file.as_posix(), pattern) if pattern else _is_data(file))
    ]
    if not files:
        what = f"files that match data.files={pattern}" if pattern else "data files"
        raise UserError(f"{folder} is a folder without {what}. Name the file to read.")
    return sorted(files, key=_natural_order)


def _is_data(file: Path) -> bool:
    about = re.match(r"(?i)readme|licen[sc]e|dataset_(info|dict)", file.name)
    return uncompressed(file).suffix.lower() in _SUFFIXES and not about


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"\d+|[A-Z]?[a-z]+|[^\W\d_]+", text)]


def _natural_order(file: Path) -> tuple[list[str], Path]:
    """`part-2` comes before `part-10`, and `oct` before `nov`."""
    words = [str(_MONTH_NUMBERS.get(word, word)) for word in _words(file.as_posix())]
    return [word.zfill(20) if word.isdecimal() else word for word in words], file


def _given_split(folder: Path, files: list[Path]) -> Ints | None:
    named = [{_PARTS[word] for word in _words(file.as_posix()) if word in _PARTS} for file in files]
    # A word in every name, as in `test-shop.train.csv`, is no part of a split.
    named = [parts - set.intersection(*named) for parts in named]
    if not any(named):
        return None
    for file, parts in zip(files, named, strict=True):
        if len(parts) != 1:
            raise UserError(
                f"{folder} holds a split, but {file} is not named as one of train, validation and "
                "test. Move it, or choose the files with --set 'data.files=PATTERN'."
            )
    if missing := {Part.TRAIN, Part.TEST} - set.union(*named):
        raise UserError(
            f"{folder} holds a split without a {missing.pop().name.lower()} file. A given split "
            "needs train and test files. Add or rename one, or name the one file to read."
        )
    return np.array([parts.pop() for parts in named])


def _refuse_different_names(folder: Path, files: list[Path]) -> None:
    by_name: dict[tuple[str, ...], Path] = {}
    for file in files:
        words = _words(re.sub(_SERIALS, "", uncompressed(file).with_suffix("").as_posix()))
        telling = (word for word in words if len(word) > 1 and not word.isdecimal())
        name = tuple(word for word in telling if word not in _PARTS and word not in _MONTH_NUMBERS)
        by_name.setdefault(name, file)
    stems = Counter(uncompressed(file).with_suffix("") for file in files)
    twins = [file for file in files if stems[uncompressed(file).with_suffix("")] > 1]
    if len(different := twins or list(by_name.values())) > 1:
        raise UserError(
            f"{folder} seems to hold different tables, and not the parts of one: "
            f"{', '.join(map(str, different[:10]))}. Name one file, or choose those that form the "
            "log, as in --set 'data.files=*.parquet'."
        )


def _partition_value(text: str) -> str:
    return "" if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text)


def _concatenate(pieces: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    if len({piece.type for piece in pieces}) > 1:
        pieces = [_as_strings(piece) for piece in pieces]
    return pa.chunked_array(chain.from_iterable(piece.chunks for piece in pieces), pieces[0].type)


def _as_strings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """One missing value makes a part's whole numbers floats, which must not read `1.7e+9`."""
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    return column.cast(pa.list_(pa.string()) if pa.types.is_nested(column.type) else pa.string())
