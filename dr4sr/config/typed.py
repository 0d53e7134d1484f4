"""Checking settings with pydantic, against the annotations of a section or a constructor.

Recipes are read with every value as text, and the annotation says what the text means. That is why
`1e-3` is a number and the column name `007` is not.
"""

import inspect
import os
import re
from annotationlib import Format, ForwardRef
from collections.abc import Mapping
from dataclasses import field, make_dataclass
from functools import cache
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError, model_validator, with_config
from pydantic_core import PydanticCustomError

from dr4sr.errors import UserError, unknown

_EXPECTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "string": "text",
    **dict.fromkeys(("list", "tuple"), "a list"),
    **dict.fromkeys(("dict", "dataclass"), "a section of `name: value` lines"),
}
_adapter: Any = cache(TypeAdapter)


@with_config(
    ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, arbitrary_types_allowed=True)
)
class Section:
    """The base of a dataclass of settings, which takes names and values as people type them."""

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return {} if given == "" else given
        hints, values = get_type_hints(cls), {}
        names = {name.lower(): name for name in hints}
        for key, value in given.items():
            if (name := names.get(key.lower().replace("-", "_"))) is None:
                raise PydanticCustomError("unknown", "", {"key": key, "names": list(hints)})
            values[name] = _as_typed(value, hints[name])
        return values


def _as_typed(value: Any, hint: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    text, origin, members = os.fspath(value), get_origin(hint), get_args(hint)
    if NoneType in members:
        empty = text.lower() in ("", "~", "null", "none")
        return None if empty else _as_typed(text, members[0])
    if origin is Literal:
        return {str(member).lower(): member for member in members}.get(text.lower(), text)
    if origin in (tuple, list):
        return [part.strip() for part in text.split(",") if part.strip()]
    if hint is int and re.fullmatch(r"\d+[eE]\d+", text):
        return float(text)
    return {} if origin is dict and not text else text


def convert[T](value: Any, kind: type[T], path: str = "") -> T:
    """`value` as the section `kind`, which lies at `path` among the settings."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as failure:
        error = failure.errors()[0]
    name = ".".join(part for part in (path, *error["loc"]) if part and isinstance(part, str))
    facts, given = error.get("ctx", {}), error["input"]
    if error["type"] == "unknown":
        prefix = f"{name}." if name else ""
        raise unknown("setting", prefix + facts["key"], [prefix + key for key in facts["names"]])
    if error["type"] == "literal_error":
        raise unknown(f"value of {name}:", str(given), re.findall("'(.+?)'", facts["expected"]))
    if error["type"] == "missing":
        raise UserError(f"The setting {name} has no default. Give it a value.")
    expected = _EXPECTED.get(error["type"].partition("_")[0])
    fault = f"must be {expected}, not {given!r:.80}" if expected else f"is wrong: {error['msg']}"
    raise UserError(f"The setting {name} {facts.get('error', fault)}.")


def arguments_for(
    target: type, given: Mapping[str, Any], path: str, supplied: tuple[str, ...] = ()
) -> dict[str, Any]:
    """The arguments of `target`'s constructor, defaults included, apart from those `supplied`."""
    return dict(vars(convert(given, _schema(target, supplied), path)))


def parameters_of(target: type) -> Mapping[str, inspect.Parameter]:
    """A user's annotations may name types that are imported for a type checker alone."""
    return inspect.signature(target, annotation_format=Format.FORWARDREF).parameters


def _resolved(hint: Any) -> bool:
    return not isinstance(hint, ForwardRef) and all(map(_resolved, get_args(hint)))


@cache
def _schema(target: Any, supplied: tuple[str, ...]) -> type:
    found = get_type_hints(target.__init__, include_extras=True, format=Format.FORWARDREF)
    hints, fields = {name: hint for name, hint in found.items() if _resolved(hint)}, []
    for name, parameter in parameters_of(target).items():
        if name in supplied or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        default = parameter.default
        guess = type(default) if isinstance(default, bool | int | float | str) else Any
        optional = field(default_factory=lambda value=default: value)  # type: ignore[misc]
        spec = field() if default is parameter.empty else optional
        fields.append((name, hints.get(name, guess), spec))
    return make_dataclass(target.__name__, fields, bases=(Section,), kw_only=True)
