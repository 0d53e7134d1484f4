"""The outputs of stages, each keyed by everything that it depends on."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dr4sr.artifacts.files import read_json, write_json
from dr4sr.errors import UserError
from dr4sr.ranks import gather, rank

CHECKPOINT = "checkpoint.safetensors"
_MANIFEST = "manifest.json"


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

    def get(self, stage: Stage, build: Callable[[Path], dict[str, Any]]) -> Artifact:
        """The stage's output. If it is missing, `build` fills a folder and returns a summary.

        That folder outlives an interruption, so `build` may find its own `CHECKPOINT` there.
        """
        key = stage.key
        if not gather((self._folder / key).exists())[0]:
            self._folder.mkdir(parents=True, exist_ok=True)
            # Jobs that run side by side wait here for a stage that they share.
            with FileLock(self._folder / f".{key}.{rank()}.lock"):
                if not gather((self._folder / key).exists())[0]:
                    self._build(stage, build)
        return self.open(key)

    def open(self, key: str) -> Artifact:
        """A finished output, checked against its manifest."""
        if key not in self._checked:
            path = self._folder / Path(key).name
            try:
                manifest = read_json(path / _MANIFEST)
                whole = _checksums(path) == manifest["files"]
                times = manifest["seconds"], manifest["cpu_seconds"]
                artifact = Artifact(path, manifest["summary"], *times)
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
        draft.mkdir(exist_ok=True)
        wall, cpu = time.perf_counter(), time.process_time()
        summary = build(draft)
        gather(None)
        if rank() == 0:
            manifest = {
                "stage": json.loads(json.dumps(asdict(stage))),
                "summary": summary,
                "seconds": time.perf_counter() - wall,
                "cpu_seconds": time.process_time() - cpu,
                "files": _checksums(draft),
            }
            write_json(draft / _MANIFEST, manifest)
            draft.rename(self._folder / stage.key)
            (self._folder / stage.key / CHECKPOINT).unlink(missing_ok=True)
        gather(None)


def _checksums(folder: Path) -> dict[str, str]:
    sums = {}
    for path in sorted(folder.iterdir()):
        if path.name not in (_MANIFEST, CHECKPOINT) and not path.name.startswith("."):
            with path.open("rb") as file:
                sums[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return sums
