"""CSV and its relatives. Every cell is read as text."""

import csv
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.columns import Role
from dr4sr.data.logs.dialect import SPACES, find_separator, find_start, sample_rows, split_rows
from dr4sr.data.logs.files import TextFile
from dr4sr.data.logs.table import Table, to_columns
from dr4sr.errors import UserError

_BLOCK = 2**22


def delimited_table(file: TextFile, config: DataConfig, roles: list[Role]) -> Table:
    head = file.head()
    separator = find_separator(head, config, roles)
    rows = sample_rows(head, separator)
    start, has_header = find_start(rows, config, roles)
    width, skip = len(rows[start]), start + has_header

    def read(indices: Sequence[int]) -> list[pa.ChunkedArray]:
        # Arrow skips lines, which are rows only while no title or name holds a line break.
        simple_top = not any("\n" in cell for row in rows[:skip] for cell in row)
        columns = _read_regular(file, separator, skip, width, indices) if simple_top else None
        if columns is None:
            cells = _cells(file, separator, skip, width, indices)
            columns = to_columns(cells, [pa.string()] * len(indices))
        return columns

    between = "spaces" if separator == SPACES else repr(separator)
    return Table(
        names=rows[start] if has_header else [str(number + 1) for number in range(width)],
        sample=[(row + [""] * width)[:width] for row in rows[skip:] if any(row)],
        read=read,
        form=f"a table separated by {between}, with {'a' if has_header else 'no'} header",
        has_header=has_header,
        first_row=skip + 1,
        left_out={"above the table": start},
    )


def _read_regular(
    file: TextFile, separator: str, skip: int, width: int, indices: Sequence[int]
) -> list[pa.ChunkedArray] | None:
    """Arrow's fast reader, for a file in which every line is one full row; otherwise None."""
    if len(separator.encode()) > 1 or separator == SPACES or not file.is_utf8:
        return None
    lines, last = 0, "\n"
    with file.text() as text:
        for block in iter(partial(text.read, _BLOCK), ""):
            # Arrow would take a quotation mark after a space as part of the value.
            if f'{separator} "' in last + block:
                return None
            lines, last = lines + block.count("\n"), block[-2:]
    lines += not last.endswith("\n")
    wanted = [str(index) for index in indices]
    try:
        with file.binary() as stream:
            table = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=[str(index) for index in range(width)],
                    skip_rows=skip,
                    block_size=_BLOCK,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
                ),
            )
    except pa.ArrowInvalid:
        return None
    # Arrow lets an unclosed quotation mark swallow the lines that follow it.
    return table.columns if table.num_rows == lines - skip else None


def _cells(
    file: TextFile, separator: str, skip: int, width: int, indices: Sequence[int]
) -> Iterator[list[str]]:
    number = skip
    with file.text() as lines:
        rows = islice(split_rows(lines, separator, strict=True), skip, None)
        try:
            for number, row in enumerate(rows, skip + 1):
                if len(row) < width:
                    row += [""] * (width - len(row))
                elif len(row) > width and "".join(row[width:]).strip():
                    raise UserError(
                        f"Row {number:,} of {file.path} has {len(row)} fields, and the table has "
                        f"{width}: {separator.join(row)[:120]!r}. Put quotation marks around a "
                        "value that holds the separator. If each line is a user and then that "
                        "user's items, pass --set data.layout=sequences."
                    )
                yield [row[index] for index in indices]
        except csv.Error as error:
            raise UserError(
                f"Row {number + 1:,} of {file.path} has a quotation mark that is not closed "
                f"properly ({error}). Close it, and write one inside a value twice."
            ) from error
