"""JSON Lines, a JSON array of objects, or Python's literals. Numbers stay the text they were."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa

from dr4sr.data.logs.files import JSON, TextFile, uncompressed
from dr4sr.data.logs.names import candidates
from dr4sr.data.logs.table import SAMPLE_ROWS, Table, leaves, to_columns
from dr4sr.errors import UserError

Keys = tuple[str, ...]
_TYPES = (pa.string(), pa.list_(pa.string()), pa.list_(pa.list_(pa.string())))
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def is_json(file: TextFile) -> bool:
    starts_so = re.match(r"""\s*\[?\s*\{\s*u?["']""", "".join(file.head()))
    return uncompressed(file.path).suffix.lower() in JSON or bool(starts_so)


def json_table(file: TextFile) -> Table:
    sample = list(islice(_records(file), SAMPLE_ROWS))
    found = dict.fromkeys(keys for record in sample for keys in _fields(record))
    # Where a record has an empty list or null, others have the fields within it.
    parents = {keys[:depth] for keys in found for depth in range(len(keys))}
    fields = [keys for keys in found if keys not in parents]

    def read(indices: Sequence[int]) -> list[pa.ChunkedArray]:
        chosen = [fields[index] for index in indices]
        depths = [max(_depth(_get(record, keys)) for record in sample) for keys in chosen]
        plan = [(keys, min(depth, 2)) for keys, depth in zip(chosen, depths, strict=True)]
        rows = ([_cell(record, keys, depth) for keys, depth in plan] for record in _records(file))
        return to_columns(rows, [_TYPES[depth] for _, depth in plan])

    return Table(
        names=[".".join(keys) for keys in fields],
        sample=[["|".join(leaves(_get(row, keys))) for keys in fields] for row in sample if row],
        read=read,
        form="JSON, one object a row",
    )


def _records(file: TextFile) -> Iterator[dict[str, Any]]:
    lines = [line.strip() for line in file.head() if line.strip()]
    whole = lines[0].startswith("[") or lines[0] == "{" or len(lines) == 1
    with file.text() as text:
        for number, piece in enumerate([text.read()] if whole else text, 1):
            value = _decode(piece, number, file) if piece.strip() else {}
            if whole and _is_items_by_user(value):
                value = [{"user": user, "items": items} for user, items in value.items()]
            for record in value if whole and isinstance(value, list) else (value,):
                if not isinstance(record, dict):
                    raise UserError(f"{file.path} holds {str(record)[:60]!r}, not a JSON object.")
                yield record


def _decode(text: str, first_line: int, file: TextFile) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        # Several public datasets are Python's dicts in a `.json` file. This runs no code.
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(text.strip())
        raise UserError(
            f"Line {first_line + min(error.lineno, len(text.splitlines())) - 1:,} of {file.path} "
            f"is neither JSON nor a Python literal: {error.msg}. Write one object a line, or one "
            "array of objects."
        ) from error


def _is_items_by_user(value: Any) -> bool:
    """As in `{"u1": ["a", "b"], "u2": ["c"]}`."""
    return (
        isinstance(value, dict)
        and len(value) > 1
        and all(isinstance(items, list) for items in value.values())
        and not candidates("user", [str(name) for name in value])
    )


def _fields(value: Any) -> Iterator[Keys]:
    if isinstance(value, dict):
        yield from ((str(name), *keys) for name in value for keys in _fields(value[name]))
    elif isinstance(value, list) and value:
        yield from (keys for element in value for keys in _fields(element))
    else:
        yield ()


def _get(value: Any, keys: Keys) -> Any:
    for depth, name in enumerate(keys):
        if isinstance(value, list):
            return [_get(element, keys[depth:]) for element in value]
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _cell(record: dict[str, Any], keys: Keys, depth: int) -> Any:
    """Text, a list of texts, or a list of such lists."""
    value = _get(record, keys)
    if value is None or (isinstance(value, str) and not depth):
        return value
    if depth == 2 and isinstance(value, list):
        return [leaves(element) for element in value]
    if depth:
        return leaves(value) if depth == 1 else [leaves(value)]
    if isinstance(value, int | float):
        return json.dumps(value)
    raise UserError(f"{'.'.join(keys)!r} must hold one value, but holds {str(value)[:60]}.")
