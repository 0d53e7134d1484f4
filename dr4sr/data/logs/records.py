"""JSON Lines, or one JSON array of objects. Numbers are read as the text they were written in."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from dr4sr.data.logs.files import TextFile
from dr4sr.data.logs.table import SAMPLE_ROWS, Table, leaves, to_columns
from dr4sr.errors import UserError

Keys = tuple[str, ...]
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def is_json(file: TextFile) -> bool:
    suffixes = {suffix.lower() for suffix in file.path.suffixes[-2:]}
    start = "".join("".join(file.head())[:200].split())
    return bool(suffixes & {".json", ".jsonl", ".ndjson"}) or start.startswith(('{"', '[{"'))


def json_table(file: TextFile) -> Table:
    sample = list(islice(_records(file), SAMPLE_ROWS))
    fields = list(dict.fromkeys(keys for record in sample for keys in _fields(record)))

    def read(indices: Sequence[int]) -> list[pa.ChunkedArray]:
        chosen = [fields[index] for index in indices]
        plan = [(keys, any(isinstance(_get(r, keys), list) for r in sample)) for keys in chosen]
        rows = (
            [leaves(_get(record, keys)) if many else _text(record, keys) for keys, many in plan]
            for record in _records(file)
        )
        return to_columns(rows, [pa.list_(pa.string()) if m else pa.string() for _, m in plan])

    return Table(
        names=[".".join(keys) for keys in fields],
        sample=[[str(_get(record, keys) or "") for keys in fields] for record in sample if record],
        read=read,
        form="JSON, one object a row",
    )


def _records(file: TextFile) -> Iterator[dict[str, Any]]:
    whole = "".join(file.head()).lstrip().startswith("[")
    with file.text() as text:
        for number, piece in enumerate([text.read()] if whole else text, 1):
            try:
                value = _DECODER.decode(piece) if piece.strip() else {}
            except json.JSONDecodeError as error:
                raise UserError(
                    f"Line {error.lineno if whole else number:,} of {file.path} is not valid "
                    f"JSON: {error.msg}. Write one object a line, or one array of objects."
                ) from error
            for record in value if whole else (value,):
                if not isinstance(record, dict):
                    raise UserError(f"{file.path} holds {str(record)[:60]!r}, not a JSON object.")
                yield record


def _fields(record: dict[str, Any]) -> Iterator[Keys]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from ((name, *keys) for keys in _fields(value))
        else:
            yield (name,)


def _get(value: Any, keys: Keys) -> Any:
    for name in keys:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _text(record: dict[str, Any], keys: Keys) -> str | None:
    value = _get(record, keys)
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    raise UserError(f"{'.'.join(keys)!r} must hold one value, but holds {str(value)[:60]}.")
