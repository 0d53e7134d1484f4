"""Checking settings against the annotations of a dataclass or a constructor.

Recipes are read with every value as text, and the annotation says what the text means. That is why
`1e-3` is a number and the column name `007` is not.
"""

import inspect
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from dr4sr.config.bounds import Bounds
from dr4sr.errors import UserError, unknown

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("", "~", "null", "none")


def arguments_for(
    target: type, given: Any, path: str, supplied: tuple[str, ...] = ()
) -> dict[str, Any]:
    """`given` as typed arguments of `target`'s constructor, apart from those `supplied` by us."""
    parameters = {
        name: parameter
        for name, parameter in inspect.signature(target).parameters.items()
        if name not in supplied
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    annotated: Callable[..., Any] = target if is_dataclass(target) else target.__init__  # type: ignore[misc]
    hints = get_type_hints(annotated, include_extras=True)
    spellings = {name.lower(): name for name in parameters}
    arguments = {}
    for key, value in _mapping(given, path).items():
        name = spellings.get(key.lower().replace("-", "_"))
        if name is None:
            raise unknown("setting", _join(path, key), [_join(path, one) for one in parameters])
        default = parameters[name].default
        guess = type(default) if isinstance(default, bool | int | float | str) else Any
        arguments[name] = convert(value, hints.get(name, guess), _join(path, name))
    for name, parameter in parameters.items():
        if name not in arguments and parameter.default is parameter.empty:
            raise UserError(f"The setting {_join(path, name)} has no default. Give it a value.")
    return arguments


def convert(value: Any, hint: Any, path: str) -> Any:
    origin, options = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _bounded(convert(value, options[0], path), options[1], path)
    if origin in (Union, UnionType):
        return _first_fit(value, options, path)
    if origin is Literal:
        spellings = {str(option).lower(): option for option in options}
        if str(value).lower() not in spellings:
            raise unknown(f"value of {path}:", str(value), spellings)
        return spellings[str(value).lower()]
    if origin in (tuple, list):
        if isinstance(value, str):
            value = [part.strip() for part in value.split(",") if part.strip()]
        if not isinstance(value, list | tuple):
            raise _wrong(path, "a list", value)
        return origin(convert(one, options[0], path) for one in value)
    if origin is dict:
        entries = _mapping(value, path).items()
        return {key: convert(one, options[1], _join(path, key)) for key, one in entries}
    if isinstance(hint, type) and is_dataclass(hint):
        return hint(**arguments_for(hint, value, path))
    return _scalar(value, hint, path) if hint in (bool, int, float, str) else value


def _scalar(value: Any, hint: type, path: str) -> Any:
    kind = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[hint]
    if value is None or isinstance(value, Mapping | list | tuple):
        raise _wrong(path, kind, value)
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if hint is str:
        return text
    try:
        if hint is bool:
            return _TRUTH[text.strip().lower()]
        number = float(text)
    except (KeyError, ValueError):
        raise _wrong(path, kind, value) from None
    if not math.isfinite(number) or (hint is int and not number.is_integer()):
        raise _wrong(path, kind, value)
    return hint(number)


def _first_fit(value: Any, options: tuple[Any, ...], path: str) -> Any:
    if NoneType in options and str(value).lower() in _NOTHING:
        return None
    *earlier, last = (option for option in options if option is not NoneType)
    for option in earlier:
        try:
            return convert(value, option, path)
        except UserError:
            continue
    return convert(value, last, path)


def _bounded(value: Any, bounds: Any, path: str) -> Any:
    if not isinstance(bounds, Bounds) or bounds.low <= value <= bounds.high:
        return value
    span = f"from {bounds.low:g} to {bounds.high:g}"
    if bounds.high == math.inf:
        span = f"at least {bounds.low:g}"
    why = f": {bounds.why}" if bounds.why and value > bounds.high else ""
    raise UserError(f"The setting {path} must be {span}, not {value}{why}.")


def _mapping(value: Any, path: str) -> Mapping[str, Any]:
    if value == "":  # A section with nothing under it.
        return {}
    if not isinstance(value, Mapping):
        raise _wrong(path, "a section of `name: value` lines", value)
    return value


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _wrong(path: str, kind: str, value: Any) -> UserError:
    return UserError(f"The setting {path} must be {kind}, not {value!r:.80}.")
