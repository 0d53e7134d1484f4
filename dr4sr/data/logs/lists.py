"""Cells that hold a list, and their expansion to one row for each item."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.data.logs.dialect import SPACES, SPELLED
from dr4sr.data.logs.ids import as_text
from dr4sr.data.logs.names import LIST_NAME, key
from dr4sr.data.logs.table import SAMPLE_ROWS, Table, to_columns
from dr4sr.data.sequences import Ints
from dr4sr.errors import UserError

_MARKS = ("|", ";", "^", ",")
_BRACKETS = "[]"
_ONE_DATE = r"\S+,? \d\d?:[\d:.]+( ?[^\s,;|]{1,6})?|(\d+ )?[A-Za-z]+\.? [\d, ]*\d{4}(,? \d\d?:.*)?"
_QUOTED = r"""u?"(?:[^"\\]|\\.)*"|u?'(?:[^'\\]|\\.)*'"""


def is_list(column: pa.ChunkedArray) -> bool:
    kinds = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(column.type, kinds)


def list_lengths(lists: pa.ChunkedArray) -> Ints:
    return pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)


def as_lists(column: pa.ChunkedArray, name: str, given: str | None) -> pa.ChunkedArray:
    """For a column that is known to hold lists, however they are written."""
    if is_list(column):
        return column
    if given and given != "off":
        return split_cells(column, name, SPELLED.get(given, given))
    is_recbole = name.endswith(":token_seq")
    return split_cells(column, name, SPACES if is_recbole else list_form(_sample(column)) or SPACES)


def item_lists(
    items: pa.ChunkedArray, users: pa.ChunkedArray, name: str, given: str | None
) -> pa.ChunkedArray | None:
    """The column as lists, or None if each cell is one item."""
    if given == "off" and not is_list(items):
        return None
    if is_list(items) or given or name.endswith(":token_seq"):
        return as_lists(items, name, given)
    cells = _sample(items)
    if (form := list_form(cells)) is None:
        return None
    if form == _BRACKETS or LIST_NAME.search(key(name)):
        return split_cells(items, name, form)
    lists = [[part.strip() for part in cell.split(form)] for cell in cells]
    if 5 * sum(len(parts) > 1 for parts in lists) < len(lists):
        return None
    # Titles hold spaces and commas too, so the values must give some further sign.
    parts = Counter(part for parts in lists for part in set(parts) if part)
    unlike_titles = all(re.fullmatch(r"\S*\d\S*", part) for part in parts) or (
        form != SPACES and not any(f"{form} " in cell for cell in cells)
    )
    like_histories = (
        parts.total() > len(parts) and not is_list(users) and len(users.unique()) == len(users)
    )
    if not (unlike_titles or like_histories):
        return None
    if key(name).endswith(("s", "basket")) or (unlike_titles and like_histories):
        return split_cells(items, name, form)
    raise UserError(
        f"Each cell of {name!r} could be a list of items or a single item, as in "
        f"{max(cells, key=len)[:60]!r}. Pass --set "
        f"'data.list_separator={'space' if form == SPACES else form}' for a list, or "
        "--set data.list_separator=off."
    )


def list_form(cells: list[str]) -> str | None:
    """What would separate the items of these cells."""
    bracketed = sum(bool(re.fullmatch(r"(?s)\[.*\]|\{.*\}|\(.*\)", cell)) for cell in cells)
    if 2 * bracketed > len(cells) and any(cell[0] == "[" or "," in cell for cell in cells):
        return _BRACKETS
    counts = {mark: sum(mark in cell for cell in cells) for mark in _MARKS}
    most, spaced = max(counts.values()), sum(len(cell.split()) > 1 for cell in cells)
    # Spaces are usual within an item, so a mark outranks them unless it is rare.
    if 20 * most <= spaced:
        return SPACES if spaced else None
    return next(mark for mark in _MARKS if 2 * counts[mark] >= most)


def split_cells(column: pa.ChunkedArray, name: str, form: str) -> pa.ChunkedArray:
    texts = as_text(column, name)
    if form == _BRACKETS:
        cells = (cell for chunk in texts.chunks for cell in chunk.to_pylist())
        return to_columns(([_unbracket(cell, name)] for cell in cells), [pa.list_(pa.string())])[0]
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    if form == SPACES:
        return pc.utf8_split_whitespace(texts)
    return pc.split_pattern(pc.utf8_rtrim(texts, form) if len(form) == 1 else texts, form)


def expand(
    columns: dict[int, pa.ChunkedArray],
    lists: pa.ChunkedArray,
    table: Table,
    whole: set[int | None],
) -> tuple[dict[int, pa.ChunkedArray], Ints]:
    """The columns with a row for each item of `lists`, and the row that each came from.

    A list beside the items gives each its own value. Other cells are repeated, as are all those
    of the columns in `whole`. An empty list leaves one row with no item, to be counted.
    """
    lengths = list_lengths(lists)
    rows = np.repeat(np.arange(len(lengths)), np.maximum(lengths, 1))
    filled = lengths[rows] > 0
    places = pa.array(np.cumsum(filled) - 1, mask=~filled)
    expanded = {}
    for index, column in columns.items():
        beside = (
            None if index in whole else _beside(column, lengths, table.names[index], table.locate)
        )
        expanded[index] = (
            column.take(rows) if beside is None else pc.list_flatten(beside).take(places)
        )
    return expanded, rows


def _beside(
    column: pa.ChunkedArray, lengths: Ints, name: str, locate: Callable[[int], str]
) -> pa.ChunkedArray | None:
    """The column as lists of the given lengths, or None if it has one value a row."""
    if not is_list(column):
        cells = _sample(column)
        form = list_form(cells)
        if form is None or all(re.fullmatch(_ONE_DATE, cell) for cell in cells):
            return None
        column = split_cells(column, name, form)
        # One value, such as `add to cart`, may hold spaces.
        fitting = (list_lengths(column) == lengths)[lengths > 1]
        if form == SPACES and 2 * fitting.sum() <= len(fitting):
            return None
    if (wrong := list_lengths(column) != lengths).any():
        row = int(wrong.argmax())
        raise UserError(
            f"{locate(row)} has a list of {lengths[row]} items, but {list_lengths(column)[row]} "
            f"values in {name!r}. Give each item its own, or leave that column out."
        )
    return column


def _sample(column: pa.ChunkedArray) -> list[str]:
    """Filled cells from all over a column of text."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return []
    cells = (column[row].as_py() for row in range(0, len(column), len(column) // SAMPLE_ROWS or 1))
    return [cell.strip() for cell in cells if cell and cell.strip()]


def _unbracket(cell: str, name: str) -> list[str]:
    """A list as JSON, Python, NumPy, Spark or PostgreSQL writes it."""
    inside = cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "{}", "()") else cell
    inside = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", inside)
    bare = re.sub(_QUOTED, "", inside)
    if re.search(r"\.\.\.|[][{}]|(^|,)\s*\(", bare):
        raise UserError(
            f"The list {cell[:60]!r} in {name!r} is cut short or nested. Save the log as Parquet "
            "or JSON, or pass --set data.list_separator=off if each cell is one item."
        )
    unquoted = r"[^\s,][^,]*" if "," in bare else r"\S+"
    return [_unquote(part) for part in re.findall(f"{_QUOTED}|{unquoted}", inside)]


def _unquote(text: str) -> str:
    if not re.fullmatch(_QUOTED, text):
        return text
    with suppress(ValueError, SyntaxError):
        if "\\" in text:
            return json.loads(text) if text[0] == '"' else ast.literal_eval(text)
    return text.removeprefix("u")[1:-1]
