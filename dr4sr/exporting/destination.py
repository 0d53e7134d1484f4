"""The folder of an export, which appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from dr4sr.artifacts.files import read_json
from dr4sr.errors import UserError

MANIFEST = "export.json"


def files_in(folder: Path) -> list[str]:
    files = (path for path in folder.rglob("*") if not path.is_dir() or path.is_symlink())
    return sorted(path.relative_to(folder).as_posix() for path in files)


def check_destination(path: Path, overwrite: bool) -> None:
    """Even `overwrite` replaces no folder that holds more than an earlier export."""
    if path == Path.cwd():
        raise UserError("An export is a folder of its own. Give --to a new name, such as `export`.")
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if path.is_dir():
        if not (path / MANIFEST).is_file():
            raise UserError(f"{path} exists, and is not an export. Give --to a new folder.")
        known = {MANIFEST, *read_json(path / MANIFEST).get("files", [])}
        # A file manager leaves such files in any folder that it shows.
        known |= {name for name in files_in(path) if Path(name).name in (".DS_Store", "Thumbs.db")}
        if foreign := [name for name in files_in(path) if name not in known]:
            raise UserError(
                f"{path} exists, and holds {foreign[0]}, which no export wrote. "
                "Move that away and add --overwrite, or give --to a new folder."
            )
    if not overwrite:
        raise UserError(f"{path} exists. Add --overwrite to replace it, or give --to a new folder.")


@contextmanager
def drafting(path: Path, overwrite: bool) -> Iterator[Path]:
    """An empty folder that becomes `path` if the block ends well."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
            draft, old = Path(scratch, "new"), Path(scratch, "old")
            draft.mkdir()
            yield draft
            for name in files_in(draft):
                with (draft / name).open("r+b") as file:
                    os.fsync(file.fileno())
            check_destination(path, overwrite)
            try:
                if path.exists():
                    path.rename(old)
                draft.rename(path)
            finally:
                if old.exists() and not path.exists():
                    old.rename(path)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. Nothing there was changed."
        ) from None
