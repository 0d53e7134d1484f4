"""A user's own encoder or source, from `file.py:Class`, `module:Class` or an entry point."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import module_from_spec
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from dr4sr.errors import UserError, unknown
from dr4sr.models.own_code import FILE_MODULE, code_digest, own_files

GROUP = "dr4sr.encoders"
_NOT_THE_USERS = (str(Path(__file__).parents[1]), str(Path(traceback.__file__).parent), "<")
_numbers = count()


def installed_names() -> list[str]:
    return [point.name for point in entry_points(group=GROUP)]


@cache
def find_own_class(name: str, base: type, group: str) -> Any:
    """A subclass of `base`. None for a plain name that no entry point of `group` has."""
    home, colon, attribute = name.rpartition(":")
    if name.lower().endswith(".py") or (colon and not (home and attribute)):
        raise UserError(f"Name the file and the class, as in my_code.py:MyClass, not {name!r}.")
    if not colon:
        points = [
            point for point in entry_points(group=group) if point.name.lower() == name.lower()
        ]
        with blaming(f"Cannot load the installed {name!r}"):
            return _checked(points[0].load(), base, name) if points else None
    with blaming(f"Cannot import {home}"):
        module = _run_file(Path(home)) if home.lower().endswith(".py") else import_module(home)
        if not hasattr(module, attribute):
            classes = [key for key, entry in vars(module).items() if _extends(entry, base)]
            raise unknown(f"class in {home}:", attribute, classes)
        return _checked(getattr(module, attribute), base, name)


def forget_files() -> None:
    """Each command starts with this. An edit made after it does not reach that command."""
    find_own_class.cache_clear()


@contextmanager
def blaming(task: str) -> Iterator[None]:
    """Turn an error in the user's code into one message, with the last line of theirs that ran."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        places = [
            f" ({frame.filename}, line {frame.lineno})"
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith(_NOT_THE_USERS) and "-packages" not in frame.filename
        ]
        raise UserError(f"{task}: {type(error).__name__}: {error}{''.join(places[-1:])}") from error


def _extends(kind: Any, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base) and kind is not base


def _checked(kind: Any, base: type, name: str) -> type:
    if not _extends(kind, base):
        raise UserError(f"{name} must be a subclass of dr4sr.{base.__name__}.")
    code_digest(kind)  # The files are read now, while they still match the class.
    return kind


def _run_file(given: Path) -> ModuleType:
    """Run the file afresh, and with it the files beside it that it imports."""
    path = given.expanduser().resolve()
    if not path.is_file():
        raise UserError(f"There is no file {given}.")
    for file in own_files(path, path.parent)[1:]:
        parts = file.relative_to(path.parent).with_suffix("").parts
        name = ".".join(parts).removesuffix(".__init__")
        if parts[0] not in sys.stdlib_module_names:
            sys.modules.pop(name, None)
    loader = SourceFileLoader(f"{FILE_MODULE}{next(_numbers)}", str(path))
    module = sys.modules[loader.name] = module_from_spec(ModuleSpec(loader.name, loader))
    module.__file__ = loader.path
    sys.path.insert(0, str(path.parent))
    invalidate_caches()
    # Python's bytecode cache misses an edit that keeps a file's size and second.
    setting, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    finally:
        sys.dont_write_bytecode = setting
        sys.path.remove(str(path.parent))
    return module
