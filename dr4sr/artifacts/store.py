"""The outputs of stages, each keyed by everything that it depends on."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dr4sr.artifacts.files import read_json, unwritable, write_json
from dr4sr.artifacts.stopwatch import SPENT, timing
from dr4sr.errors import UserError
from dr4sr.ranks import gather, rank

CHECKPOINT = "checkpoint.safetensors"
_MANIFEST = "manifest.json"
_ANY_KEY = "-" + "[0-9a-f]" * 16
# The files that commands replace in a run's folder, each with the stage that comes before it.
_RUN_FILES = {"run.json": "dataset", "report.html": "dataset", "regenerated.parquet": "*"}


@dataclass(frozen=True)
class Stage:
    name: str
    # Raised when the code starts to give other results, so that old outputs are not reused.
    version: int
    # The settings and the inputs' keys or fingerprints: dataclasses and JSON values.
    depends: Mapping[str, Any]

    @property
    def key(self) -> str:
        text = json.dumps([self.version, self.depends], sort_keys=True, default=asdict)
        return f"{self.name}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"


@dataclass(frozen=True)
class Artifact:
    path: Path
    summary: dict[str, Any]
    seconds: float
    cpu_seconds: float
    depends: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.path.name


class Store:
    def __init__(self, run: Path) -> None:
        self.run = run
        self._folder = run / "stages"
        self._checked: dict[str, Artifact] = {}

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the run's folder against other commands that would write to it."""
        try:
            self._refuse_to_overwrite()
            self._folder.mkdir(parents=True, exist_ok=True)
            claim = FileLock(self._folder / f".rank-{rank()}.lock").acquire(timeout=0)
        except Timeout:
            raise UserError(
                f"Another command is using {self.run}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise UserError(f"Cannot use {self.run} as a run's folder: {error.strerror}.") from None
        with claim:
            yield

    def _refuse_to_overwrite(self) -> None:
        try:
            if "trained" in read_json(self.run / "run.json"):
                return
        except UserError:
            pass
        for name, stage in _RUN_FILES.items():
            if (self.run / name).exists() and not any(self._folder.glob(stage + _ANY_KEY)):
                raise UserError(
                    f"{self.run / name} was not made by this run, which would overwrite it. "
                    "Move it, or choose another --out."
                )

    def has(self, stage: Stage) -> bool:
        return (self._folder / stage.key).exists()

    def get(self, stage: Stage, build: Callable[[Path], dict[str, Any]]) -> Artifact:
        """The stage's output. If it is missing, `build` fills a folder and returns a summary.

        That folder outlives an interruption, so `build` may find its own `CHECKPOINT` there.
        """
        key = stage.key
        if not gather((self._folder / key).exists())[0]:
            with _writing(self._folder):
                self._folder.mkdir(parents=True, exist_ok=True)
                # Jobs that run side by side wait here for a stage that they share.
                turn = FileLock(self._folder / f".{key}.{rank()}.lock").acquire()
            with turn:
                if not gather((self._folder / key).exists())[0]:
                    self._build(stage, build)
        return self.open(key)

    def open(self, key: str) -> Artifact:
        """A finished output, checked against its manifest."""
        if key not in self._checked:
            path = self._folder / Path(key).name
            try:
                manifest = read_json(path / _MANIFEST)
                whole = all(_sha256(path / name) == one for name, one in manifest["files"].items())
                times = manifest["seconds"], manifest["cpu_seconds"]
                artifact = Artifact(path, manifest["summary"], *times, manifest["stage"]["depends"])
            except (UserError, OSError, KeyError):
                whole = False
            if not whole:
                raise UserError(
                    f"{path} is damaged or missing. Restore that folder, or delete it and give "
                    "the command that made it: only that stage runs again."
                )
            self._checked[key] = artifact
        return self._checked[key]

    def _build(self, stage: Stage, build: Callable[[Path], dict[str, Any]]) -> None:
        draft = self._folder / f"{stage.key}.partial"
        with _writing(draft):
            draft.mkdir(exist_ok=True)
        # With a manifest, the work is done and only its renaming was interrupted.
        if not gather((draft / _MANIFEST).exists())[0]:
            with timing(draft) as spent:
                summary = build(draft)
                gather(None)
                if rank() == 0:
                    facts = {"stage": asdict(stage), "summary": summary, **spent()}
                    write_json(draft / _MANIFEST, facts | {"files": _checksums(draft)})
        if rank() == 0:
            with _writing(draft):
                for name in (CHECKPOINT, SPENT):
                    (draft / name).unlink(missing_ok=True)
                draft.rename(self._folder / stage.key)
        gather(None)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unwritable(path, error) from None


def _checksums(folder: Path) -> dict[str, str]:
    names = sorted(path.name for path in folder.iterdir() if path.name != CHECKPOINT)
    return {name: _sha256(folder / name) for name in names if not name.startswith(".")}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
