"""`sequences`: a name and then the items on each line, as most research code reads them."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from dr4sr.exporting.contents import Contents, Format
from dr4sr.exporting.escaping import is_word
from dr4sr.exporting.writing import write_csv, write_lines


def _write(contents: Contents, folder: Path) -> None:
    def columns(*names: str) -> Iterator[pa.Table]:
        return (piece.select(names) for piece in contents.sequences())

    write_lines(folder / "train.txt", columns("sequence", "items"), " ")
    write_csv(folder / "provenance.csv", columns("sequence", "user", "source", "memory"))
    if contents.personalized or contents.weighted:
        write_lines(folder / "weights.txt", columns("sequence", "weights"), " ")
    for name, split in contents.held_out.items():
        write_lines(folder / f"{name}.txt", contents.questions(split), " ")
    write_lines(folder / "items.txt", [pa.table({"item": contents.items})], " ")


SEQUENCES = Format("sequences", _write, is_word)
