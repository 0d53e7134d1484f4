"""What a user's class is made of, so that an edit invalidates the results that it gave."""

import ast
import hashlib
import inspect
import marshal
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

FILE_MODULE = "dr4sr_own_file_"
_LIBRARIES = ("dr4sr", "torch", "builtins", "abc", "typing")
_INSTALLED = ("site-packages", "dist-packages")


def code_digest(kind: type) -> str:
    """Of the class and its bases, with their files and the user's files that those import."""
    digest = hashlib.sha256()
    for base in kind.__mro__:
        if base.__module__.partition(".")[0] not in _LIBRARIES:
            digest.update(_files_at_first_use(base))
            # A notebook's class has no file, and an imported one may differ from its file.
            if not base.__module__.startswith(FILE_MODULE):
                digest.update(_members(base))
    return digest.hexdigest()[:16]


def own_files(file: Path, root: Path) -> list[Path]:
    """`file`, and the files under `root` that it imports, directly or not."""
    # Among installed packages, only the file's own is the user's.
    home = root / file.relative_to(root).parts[0] if root.name in _INSTALLED else root
    found = [file]
    for path in found:
        imported = dict.fromkeys(_imported_files(path, root))
        found += [new for new in imported if new not in found and new.is_relative_to(home)]
    return found


def _imported_files(file: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(file.read_bytes(), str(file))):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
        for alias in node.names:
            parts = f"{package}.{alias.name}".strip(".").split(".")
            path = file.parents[level - 1] if level else root
            for part in parts if level or parts[0] not in _LIBRARIES else ():
                path = path / part
                yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))


@cache
def _files_at_first_use(kind: type) -> bytes:
    file = Path(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")
    if file.suffix != ".py" or not file.is_file():
        return b""
    root = file.parents[kind.__module__.count(".") + (file.stem == "__init__")]
    return b"".join(hashlib.sha256(path.read_bytes()).digest() for path in own_files(file, root))


def _members(kind: type) -> bytes:
    members = [
        (name, _instructions(member.__code__), _plain(member.__defaults__))
        if inspect.isfunction(member)
        else (name, _plain(member))
        for name, member in vars(kind).items()
        if inspect.isfunction(member) or not name.startswith("__")
    ]
    return marshal.dumps(members, 2)


def _instructions(code: CodeType) -> bytes:
    """Without the file's name and the line numbers."""
    return marshal.dumps((code.co_code, code.co_names, _constant(code.co_consts)), 2)


def _constant(value: Any) -> Any:
    """Version 2 of marshal does not depend on which objects are shared, but it has no slices."""
    if isinstance(value, tuple):
        return tuple(map(_constant, value))
    if isinstance(value, CodeType):
        return _instructions(value)
    return repr(value) if isinstance(value, slice) else value


def _plain(value: object) -> str:
    """The same text in every process, which an object's address would not be."""
    if isinstance(value, tuple | list):
        return ",".join(map(_plain, value))
    simple = isinstance(value, bool | int | float | str)
    return repr(value) if simple else getattr(value, "__name__", type(value).__name__)
