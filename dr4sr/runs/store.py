"""The outputs of stages, each in a folder that is named by everything that it depends on."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, Field, ValidationError

from dr4sr.artifacts.files import read_table, read_tensors, read_versioned, write_json, writing
from dr4sr.artifacts.stopwatch import timing
from dr4sr.data.sequences import Ints
from dr4sr.errors import UserError
from dr4sr.evaluation.metrics import MISS
from dr4sr.ranks import gather, rank
from dr4sr.runs.migrations import manifest_from_format_1, ranks_from_format_1

if TYPE_CHECKING:
    from torch import Tensor

CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "model.safetensors"
_MANIFEST = "manifest.json"


class Artifact(BaseModel, frozen=True):
    """A finished stage: its folder, and what its manifest says."""

    path: Path = Field(exclude=True)
    name: str
    # The settings and the digests of the data that it read, and the keys of its inputs by role.
    depends: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    # Its key with the inputs' contents in place of their keys. Equal ones give equal outputs.
    content_key: str = ""
    summary: dict[str, Any] = {}
    seconds: float = 0
    cpu_seconds: float = 0
    # The SHA-256 of each file.
    files: dict[str, str] = {}

    @property
    def key(self) -> str:
        return self.path.name

    def input(self, role: str) -> Artifact:
        return Store(self.path.parents[1]).open(self.inputs[role])

    def weights(self) -> dict[str, Tensor]:
        """From one file or, for a large model, several."""
        names = (name for name in self.files if name.endswith(WEIGHTS))
        return {key: x for name in names for key, x in read_tensors(self.path / name).items()}

    def ranks(self, split: str) -> Ints:
        """The rank of each `validation` or `test` target. One that no list would hold has none."""
        table = read_table(self.path / f"{split}.parquet")
        ranks = np.array(table["rank"].cast("int64").fill_null(MISS))
        return ranks if "user" in table.column_names else ranks_from_format_1(ranks)


class Store:
    def __init__(self, run: Path) -> None:
        self.run, self._folder = run, run / "stages"
        self._checked: dict[str, Artifact] = {}

    def has(self, key: str) -> bool:
        return gather((self._folder / key).exists())[0]

    def lock(self, name: str) -> BaseFileLock:
        with writing(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self._folder / f".{name}-{rank()}.lock")

    def open(self, key: str) -> Artifact:
        """A finished stage, checked against its manifest."""
        if key not in self._checked:
            path, whole = self._folder / Path(key).name, False
            with suppress(UserError, OSError):
                artifact = _read(path)
                whole = all(_sha256(path / name) == sha for name, sha in artifact.files.items())
            if not whole:
                raise UserError(
                    f"{path} is damaged or missing. Restore that folder, or delete it and give "
                    "the command that made it: only that stage runs again."
                )
            self._checked[key] = artifact
        return self._checked[key]

    def search(self, name: str = "*") -> Iterator[Artifact]:
        """The finished stages of this name. It passes over damaged ones, and checks no file."""
        for path in sorted(self._folder.glob(f"{name}-{'[0-9a-f]' * 16}")):
            with suppress(UserError):
                yield _read(path)

    def create(self, key: str, build: Callable[[Path], dict[str, Any]], **facts: Any) -> None:
        """`build` fills a folder and returns a summary. `facts` go into the manifest.

        That folder outlives an interruption, so `build` may find its own `CHECKPOINT` there.
        """
        draft = self._folder / f"{key}.partial"
        with writing(draft):
            draft.mkdir(parents=True, exist_ok=True)
        # With a manifest, the work is done and only its renaming was interrupted.
        if not gather((draft / _MANIFEST).exists())[0]:
            with timing(draft) as spent:
                facts["summary"] = build(draft)
                gather(None)
                if rank() == 0:
                    kept = (path for path in sorted(draft.glob("[!.]*")) if path.name != CHECKPOINT)
                    facts |= spent() | {"files": {path.name: _sha256(path) for path in kept}}
                    write_json(draft / _MANIFEST, Artifact(path=draft, **facts).model_dump())
        if rank() == 0:
            with writing(draft):
                # The hidden files are the stopwatch's, and drafts that a kill left.
                for path in (draft / CHECKPOINT, *draft.glob(".*")):
                    path.unlink(missing_ok=True)
                draft.rename(self._folder / key)
        gather(None)


def _read(path: Path) -> Artifact:
    version, manifest = read_versioned(path / _MANIFEST)
    try:
        return Artifact(path=path, **manifest_from_format_1(manifest) if version == 1 else manifest)
    except (ValidationError, KeyError) as error:
        raise UserError(f"{path} has no valid manifest.") from error


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
