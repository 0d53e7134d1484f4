"""`packed`: each sequence once, with its weighted targets by position. Items are numbers."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from dr4sr.data.provenance import to_arrow
from dr4sr.exporting.contents import Contents, Format
from dr4sr.exporting.writing import write_parquet


def _write(contents: Contents, folder: Path) -> None:
    train, examples = contents.train, contents.train.examples
    sequences = train.pool.sequences
    bounds = np.searchsorted(examples.rows, sequences.offsets)
    by_example = {
        "positions": sequences.positions[examples.rows].astype(np.int16),
        "targets": examples.targets.astype(np.int32),
        "weights": examples.weights,
    }
    columns = {name: pa.LargeListArray.from_arrays(bounds, x) for name, x in by_example.items()}
    origin = contents.provenance(np.arange(len(sequences)), train.sources)
    write_parquet(
        folder / "train.parquet", [pa.table({"items": to_arrow(sequences)} | columns | origin)]
    )
    for name, split in contents.held_out.items():
        split = split.within(len(contents.dataset.items))
        questions = {"user": contents.users.take(split.users), "prefix": to_arrow(split.histories)}
        write_parquet(folder / f"{name}.parquet", [pa.table(questions | {"target": split.targets})])
    known = len(contents.items) if contents.refitted else len(contents.dataset.items)
    items = {"item": contents.items, "known": np.arange(len(contents.items)) < known}
    write_parquet(folder / "items.parquet", [pa.table(items)])


PACKED = Format("weighted", _write)
