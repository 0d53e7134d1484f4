"""A sheet of an Excel or OpenDocument workbook."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.header import named_header, table_below_titles
from dr4sr.data.logs.roles import Role
from dr4sr.data.logs.table import SAMPLE_ROWS, Table, to_columns
from dr4sr.errors import UserError, unknown

# A spreadsheet keeps 15 digits of a number.
_ROUNDED_FROM = 1e15


def workbook_table(path: Path, config: DataConfig, roles: list[Role]) -> Table:
    sheets = _sheets(path, config.sheet)
    heads = {
        name: [[_text(cell) for cell in row] for row in rows[:SAMPLE_ROWS]]
        for name, rows in sheets.items()
        if rows
    }
    named = [name for name, head in heads.items() if named_header(head, roles) is not None]
    if not (choices := named or list(heads)):
        raise UserError(f"{path} is empty: it has no rows.")
    if len(choices) > 1:
        raise UserError(
            f"More than one sheet of {path} could be meant: {' or '.join(map(repr, choices))}. "
            "Choose with --set data.sheet=NAME."
        )
    name = choices[0]
    table, top = table_below_titles(heads[name], config, roles, f"the sheet {name!r}")

    def read(indices: Sequence[int]) -> list[pa.ChunkedArray]:
        rows = ([_text(row[index]) for index in indices] for row in islice(sheets[name], top, None))
        return to_columns(rows, [pa.string()] * len(indices))

    return replace(table, read=read)


def _sheets(path: Path, only: str | None) -> dict[str, list[list[Any]]]:
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        if only is not None and only not in workbook.sheet_names:
            raise unknown("data.sheet", only, workbook.sheet_names)
        names = workbook.sheet_names if only is None else [only]
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except CalamineError as error:
        raise UserError(f"Cannot read {path} as a workbook ({error}). Save it as CSV.") from error


def _text(cell: Any) -> str:
    if isinstance(cell, int | float) and abs(cell) >= _ROUNDED_FROM:
        return f"{cell:.14E}"
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
