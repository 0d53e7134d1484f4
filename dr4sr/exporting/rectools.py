"""`rectools`: tables of interactions, in which each training sequence is a user of its own."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from dr4sr.data.sequences import Sequences
from dr4sr.exporting.contents import Contents, Format
from dr4sr.exporting.writing import write_parquet


def _interactions(users: pa.ChunkedArray, lists: pa.ChunkedArray) -> tuple[pa.Table, Sequences]:
    """RecTools orders a user's items by time, so an item's place becomes its second."""
    items = lists.combine_chunks()
    shape = Sequences.from_lengths(np.arange(len(items.flatten())), items.value_lengths())
    columns = {
        "user_id": users.take(shape.owners),
        "item_id": items.flatten(),
        "weight": np.ones(len(shape.items)),
        "datetime": shape.positions.astype("datetime64[s]").astype("datetime64[ns]"),
    }
    return pa.table(columns), shape


def _train(contents: Contents) -> Iterator[pa.Table]:
    for piece in contents.sequences():
        table, shape = _interactions(piece["sequence"], piece["items"])
        weights = np.ones(len(table))
        weights[shape.positions > 0] = piece["weights"].combine_chunks().flatten()
        table = table.set_column(table.column_names.index("weight"), "weight", [weights])
        for name in ("user", "source", "memory"):
            table = table.append_column(name, piece[name].take(shape.owners))
        yield table


def _write(contents: Contents, folder: Path) -> None:
    write_parquet(folder / "train.parquet", _train(contents))
    for name, split in contents.held_out.items():
        questions = list(contents.questions(split, numbered=0 in np.diff(split.users)))
        histories = (_interactions(piece["user"], piece["prefix"])[0] for piece in questions)
        targets = (
            pa.table({"user_id": piece["user"], "item_id": piece["target"]}) for piece in questions
        )
        write_parquet(folder / f"{name}_history.parquet", histories)
        write_parquet(folder / f"{name}.parquet", targets)
    write_parquet(folder / "items.parquet", [pa.table({"item_id": contents.items})])


# Its transformers would take an item of either name for one of their own tokens.
RECTOOLS = Format("sequences", _write, lambda text: text not in ("PAD", "MASK"))
