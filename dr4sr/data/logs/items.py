"""Item names and categories from a table with a row per item."""

import ast
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.config.data import DataConfig
from dr4sr.data.catalogue import ItemFacts
from dr4sr.data.examples import Floats
from dr4sr.data.logs.files import reading
from dr4sr.data.logs.formats import open_table
from dr4sr.data.logs.ids import as_ids, as_text
from dr4sr.data.logs.lists import as_lists
from dr4sr.data.logs.roles import Role, shown
from dr4sr.data.logs.table import leaves
from dr4sr.errors import UserError


def read_item_facts(path: Path, config: DataConfig) -> ItemFacts:
    """An item with several rows has its first name and all of its categories."""
    roles = [
        Role("catalogue_item", config.catalogue_item, "--set data.catalogue_item="),
        Role("name", config.catalogue_name, "--set data.catalogue_name="),
        Role("category", config.catalogue_category, "--set data.catalogue_category="),
    ]
    options = DataConfig(layout="table", encoding=config.encoding)
    with reading(path):
        table = open_table(path, options, roles)
        item, name, category = roles[0].require(table), roles[1].find(table), roles[2].find(table)
        if name is None and category is None:
            raise UserError(
                f"{path} has no column that is recognised as a name or a category. Give one with "
                f"{roles[1].option}COLUMN or {roles[2].option}COLUMN. {shown(table)}"
            )
        wanted = sorted({index for index in (item, name, category) if index is not None})
        columns = dict(zip(wanted, table.read(wanted), strict=True))
        ids = list(as_ids(columns[item], table.names[item]))
        facts = ItemFacts()
        if name is not None:
            titles = as_text(columns[name], table.names[name]).to_pylist()
            for item_id, title in zip(ids, titles, strict=True):
                if title:
                    facts.names.setdefault(item_id, title)
        if category is not None:
            lists = _category_lists(columns[category], table.names[category])
            for item_id, labels in zip(ids, lists, strict=True):
                facts.categories.setdefault(item_id, []).extend(filter(None, labels))
    return facts


def read_item_vectors(path: Path, config: DataConfig) -> tuple[list[str], Floats]:
    """Each row's id, and the numbers in its other columns, whether single or in lists."""
    role = Role("catalogue_item", None, "a column named item, not ")
    with reading(path):
        table = open_table(path, DataConfig(layout="table", encoding=config.encoding), [role])
        item = role.find(table) or 0
        columns = table.read(list(range(len(table.names))))
        ids, parts = list(as_ids(columns.pop(item), table.names[item])), []
        for column, name in zip(columns, np.delete(table.names, item), strict=True):
            numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
            cells = column if numeric else pc.list_flatten(as_lists(column, name, None))
            try:
                parts.append(cells.cast(pa.float32()).to_numpy().reshape(len(ids), -1))
            except ValueError, pa.ArrowNotImplementedError:
                raise UserError(
                    f"In {path}, {str(name)!r} must hold a number, or as many numbers, in each row."
                ) from None
    if not parts or not np.isfinite(vectors := np.hstack(parts)).all():
        raise UserError(f"{path} must give each item's id and a vector, with no number missing.")
    return ids, vectors


def _category_lists(column: pa.ChunkedArray, name: str) -> list[list[str]]:
    if pa.types.is_nested(column.type):
        return [leaves(value) for value in column.to_pylist()]
    texts = as_ids(column, name)
    lists = [_split(text, spaced=name.endswith(":token_seq")) for text in texts.categories]
    return [lists[code] for code in texts.codes]


def _split(text: str, spaced: bool) -> list[str]:
    """`a|b`, `a;b`, a list as Python or JSON writes it, or RecBole's `a b`."""
    if text.startswith(("[", "'")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return leaves(ast.literal_eval(text))
    return leaves(text.split() if spaced else re.split(r"\||;(?<!&amp;)", text))
