"""CSV and its relatives. Arrow parses them all, a block at a time, and every cell stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.dialect import SPACES, delimiter_of, find_separator, normalize, sample_rows
from dr4sr.data.logs.files import TextFile
from dr4sr.data.logs.header import table_below_titles
from dr4sr.data.logs.quoting import StrayQuote, check_quotes
from dr4sr.data.logs.roles import Role
from dr4sr.data.logs.table import Table, mostly
from dr4sr.errors import UserError

_BLOCK = 2**22
_NUMERIC = r'"?-?\d[\d\s.,:/+TZ-]*"?'


def delimited_table(file: TextFile, config: DataConfig, roles: list[Role]) -> Table:
    head = file.head()
    separator = find_separator(head, config, roles)
    rows = sample_rows(head, separator, config.quoting)
    between = "spaces" if separator == SPACES else repr(separator)
    table, top = table_below_titles(rows, config, roles, f"a table separated by {between}")
    width = len(table.names)
    numeric = [index for index in range(width) if mostly(_NUMERIC, table.values(index))]
    top_lines = top + sum(cell.count("\n") for row in rows[:top] for cell in row)
    parser = _Parser(file, separator, table, top_lines, numeric)

    def read(indices: Sequence[int]) -> list[pa.ChunkedArray]:
        if config.quoting == "none" or delimiter_of(separator) != separator:
            return parser.read(indices, quoted=False)
        try:
            return parser.read(indices, quoted=True, trusted=config.quoting == "standard")
        except StrayQuote as stray:
            if config.quoting == "auto" and (columns := parser.read_if_unquoted(indices)):
                table.notes.add("The file does not quote values, so quotation marks are text.")
                return columns
            raise UserError(
                f"{table.locate(stray.row)} of {file.path} has a quotation mark that is not "
                "closed properly, or that would swallow other rows. Close it, and write one "
                "inside a value twice. If the file never quotes, pass --set data.quoting=none; "
                "if the value really spans several lines, data.quoting=standard."
            ) from None

    return replace(table, read=read)


@dataclass(frozen=True)
class _Parser:
    file: TextFile
    separator: str
    table: Table
    top_lines: int
    # The columns of numbers and dates, which tell a row from a line of prose.
    numeric: list[int]

    def read(
        self, indices: Sequence[int], quoted: bool, trusted: bool = False, ragged: bool = True
    ) -> list[pa.ChunkedArray]:
        def is_row(line: str) -> bool:
            return not trusted and self._is_row(line)

        parsed = [pa.table({str(index): pa.array([], pa.string()) for index in indices})]
        done = 0
        with self.file.text() as text:
            for _ in range(self.top_lines):
                text.readline()
            while block := self._lines(text, _BLOCK):
                if quoted:
                    try:
                        block = check_quotes(
                            block, self.separator, lambda size: self._lines(text, size), is_row
                        )
                    except StrayQuote as stray:
                        raise StrayQuote(done + stray.row) from None
                parsed.append(self._parse(block, indices, quoted, ragged, done))
                done += len(parsed[-1])
        return pa.concat_tables(parsed).columns

    def read_if_unquoted(self, indices: Sequence[int]) -> list[pa.ChunkedArray] | None:
        """The columns with marks as text, if each line is then a row and no value looks quoted."""
        try:
            columns = self.read(indices, quoted=False, ragged=False)
        except UserError:
            return None
        # Commas and semicolons occur in text, so those who separate by them usually quote.
        allowed = 0 if self.separator in ",;" else len(columns[0]) // 2
        opened = (pc.match_substring_regex(column, '^ *"') for column in columns)
        return None if any(pc.sum(marks).as_py() > allowed for marks in opened) else columns

    def _lines(self, text: TextIO, size: int) -> str:
        lines = text.read(size) + text.readline()
        return normalize(lines + "\n" if lines[-1:].strip("\n") else lines, self.separator)

    def _is_row(self, line: str) -> bool:
        cells = [cell.strip() for cell in line.split(self.separator)]
        if len(cells) >= len(self.table.names):
            numbers = [cells[index] for index in self.numeric if cells[index]]
        elif self.numeric and len(cells) > max(*self.numeric, 2):  # A row that stops short.
            numbers = [cells[index] for index in self.numeric]
        else:
            return False
        return all(re.fullmatch(_NUMERIC, cell) for cell in numbers)

    def _parse(
        self, block: str, indices: Sequence[int], quoted: bool, ragged: bool, done: int
    ) -> pa.Table:
        data, wanted = block.encode(), [str(index) for index in indices]
        uneven: list[pyarrow.csv.InvalidRow] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            uneven.append(row)
            return "skip"

        names = [str(index) for index in range(len(self.table.names))]
        parsed = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(data), use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter_of(self.separator),
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
            ),
        )
        if not uneven:
            return parsed
        # Arrow takes only full rows, so the others are brought to its width and put back.
        evened = "".join(self._even(row, ragged, done) + "\n" for row in uneven)
        both = pa.concat_tables([parsed, self._parse(evened, indices, quoted, ragged, done)])
        places = np.array([row.number - 1 for row in uneven])
        return both.take(np.argsort(np.append(np.delete(np.arange(len(both)), places), places)))

    def _even(self, row: pyarrow.csv.InvalidRow, ragged: bool, done: int) -> str:
        delimiter, extra = delimiter_of(self.separator), row.actual_columns - row.expected_columns
        text, *surplus = row.text.rsplit(delimiter, max(extra, 0))
        if any(cell.strip() not in ("", '""') for cell in surplus) or (
            extra < 0 and text.strip() and not ragged
        ):
            raise UserError(
                f"{self.table.locate(done + row.number - 1)} of {self.file.path} has "
                f"{row.actual_columns} fields, and the table has {row.expected_columns}: "
                f"{row.text.replace(delimiter, self.separator)[:120]!r}. Put quotation marks "
                "around a value that holds the separator. If each line is a user and then that "
                "user's items, pass --set data.layout=sequences."
            )
        return text + delimiter * -extra
