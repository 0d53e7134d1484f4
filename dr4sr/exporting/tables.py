"""`csv` and `parquet`: one row per prefix and target, with a weight."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.exporting.contents import Contents, Format
from dr4sr.exporting.writing import write_csv, write_parquet


def _tables(contents: Contents) -> dict[str, Iterable[pa.Table]]:
    held_out = {name: contents.questions(split) for name, split in contents.held_out.items()}
    return {"train": contents.rows(), **held_out, "items": [pa.table({"item": contents.items})]}


def _parquet(contents: Contents, folder: Path) -> None:
    for name, pieces in _tables(contents).items():
        write_parquet(folder / f"{name}.parquet", pieces)


def _csv(contents: Contents, folder: Path) -> None:
    for name, pieces in _tables(contents).items():
        write_csv(folder / f"{name}.csv", pieces if name == "items" else _prefixes_as_json(pieces))


def _prefixes_as_json(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for piece in pieces:
        prefixes = piece["prefix"].combine_chunks()
        ids = prefixes.flatten().dictionary_encode()
        quoted = pa.array(
            json.dumps(text, ensure_ascii=False) for text in ids.dictionary.to_pylist()
        )
        lists = pa.LargeListArray.from_arrays(prefixes.offsets, quoted.take(ids.indices))
        cells = pc.binary_join_element_wise("[", pc.binary_join(lists, ","), "]", "")
        yield piece.set_column(piece.column_names.index("prefix"), "prefix", cells)


CSV, PARQUET = Format("weighted", _csv), Format("weighted", _parquet)
