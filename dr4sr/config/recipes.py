"""Reading YAML recipes into nested mappings of text."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from dr4sr.errors import UserError

_MAX_BYTES = 1 << 18
_MAX_VALUES = 10_000
_MAX_DEPTH = 16
# Text copied from a web page has no-break spaces where YAML's own syntax needs plain ones.
_SYNTAX_SPACES = re.compile(r"(?m)(?:^|(?<=[:,-]))[ \xa0]+")


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as text, and refuses a key given twice, which YAML would overwrite."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value.lower() in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value!r} is set twice", key.start_mark
                )
            seen.add(key.value.lower())
        return mapping


def parse(text: str | bytes, where: str) -> Any:
    try:
        text = text if isinstance(text, str) else text.decode(json.detect_encoding(text))
        text = _SYNTAX_SPACES.sub(lambda spaces: " " * len(spaces[0]), text)
        content = yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        remedy = " Use spaces, not tabs." if repr("\t") in str(error.problem) else ""
        raise UserError(f"{where}{line} is not valid YAML: {error.problem}.{remedy}") from None
    except yaml.YAMLError, UnicodeDecodeError:
        raise UserError(f"{where} is not text. Save it as UTF-8.") from None
    except RecursionError:
        raise _too_large(where) from None
    # Aliases let a small file stand for a vast tree.
    pending = [(content, 0)]
    for _ in range(_MAX_VALUES):
        if not pending:
            return "" if content is None else content
        value, depth = pending.pop()
        if depth > _MAX_DEPTH:
            break
        if isinstance(value, dict | list):
            children = value.values() if isinstance(value, dict) else value
            pending.extend((child, depth + 1) for child in children)
    raise _too_large(where)


def read_recipe(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the recipe {path}: {error.strerror}.") from None
    if len(raw) > _MAX_BYTES:
        raise _too_large(str(path))
    content = parse(raw, str(path)) or {}
    if not isinstance(content, dict):
        raise UserError(f"The recipe {path} must be made of `name: value` lines.")
    return merge({}, content)


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes`, whose keys may be dotted paths. Sections merge and values replace."""
    merged = dict(base)
    for dotted, value in changes.items():
        key, _, rest = str(dotted).strip().lower().partition(".")
        if rest:
            value = {rest: value}
        # `batch-size` and `batch_size` are one setting, so the later must replace the earlier.
        spellings = (key, key.replace("-", "_"), key.replace("_", "-"))
        key = next((spelling for spelling in spellings if spelling in merged), key)
        old = merged.get(key)
        if isinstance(value, Mapping):
            merged[key] = merge(old if isinstance(old, Mapping) else {}, value)
        elif not (isinstance(old, Mapping) and isinstance(value, str) and not value):
            merged[key] = value
    return merged


def flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Each value by its dotted path."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            flat |= {f"{key}.{path}": inner for path, inner in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def _too_large(where: str) -> UserError:
    return UserError(
        f"{where} is past the limits of a recipe: {_MAX_BYTES // 1024} KiB, "
        f"{_MAX_VALUES:,} values and {_MAX_DEPTH} levels."
    )
