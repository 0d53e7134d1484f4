"""A run's records, which are never rewritten, and the pointer to the one that is served."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import Timeout
from pydantic import BaseModel, ValidationError

from dr4sr.artifacts.files import damaged, read_versioned, write_bytes, write_json
from dr4sr.config.schema import Config
from dr4sr.config.typed import convert
from dr4sr.errors import UserError
from dr4sr.progress import say
from dr4sr.ranks import gather, rank
from dr4sr.runs.migrations import records_from_format_1
from dr4sr.runs.store import Store

POINTER, REPORT, REGENERATED = "run.json", "report.html", "regenerated.parquet"
_DATA_SECTIONS = (
    "seed",
    "sources",
    "mining",
    "pairing",
    "embedding",
    "regenerator",
    "pretraining",
    "decoding",
    "teacher",
    "labelling",
)


class Record(BaseModel, frozen=True, extra="allow"):
    """What one command did. Its figures, as `--json` prints them, are kept beside these fields."""

    number: int = 0
    command: str
    config: dict[str, Any]
    # The settings that the user gave, and the log's name and, in a default folder, its path.
    given: list[str] = []
    name: str = ""
    log: str = ""
    # The keys of stages: all in its plan, and then single ones, with each variant's and
    # each fitted baseline's by seed.
    stages: list[str] = []
    dataset: str = ""
    regenerated: str = ""
    trained: dict[str, dict[int, str]] = {}
    refitted: dict[str, dict[int, str]] = {}
    fitted: dict[str, dict[int, str]] = {}
    chosen: str = ""
    # Whether `recommend` and `serve` use the refitted model unless they are told otherwise.
    serves_refitted: bool = False
    diversity: dict[str, Any] = {}

    @cached_property
    def settings(self) -> Config:
        return convert(self.config, Config)

    @property
    def model_name(self) -> str:
        return self.config["model"]["name"]

    def comparable(self, other: Record) -> bool:
        """Whether both trained the same model, in the same way, on the same split."""
        sections = ("model", "loss", "dsl", "training", "evaluation")
        same = all(getattr(self.settings, s) == getattr(other.settings, s) for s in sections)
        return same and self.dataset == other.dataset


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.store = Store(self.path)

    def served(self) -> tuple[Record, str]:
        """The record and the variant that `recommend`, `serve` and `export` use."""
        path = self.path / POINTER
        if not path.is_file():
            raise UserError(
                f"{self.path} is not a run's folder: it has no {POINTER}. "
                "`dr4sr run` and `dr4sr train` make one, at --out."
            )
        record = _read(path)[-1]
        content = record.model_dump()
        variant = content.pop("served", record.chosen)
        if not record.trained.get(variant):
            raise damaged(path, "it names no trained model")
        return Record(**content), variant

    def exportable(self, variant: str | None) -> tuple[Record, str]:
        """The served record, or that of a `regenerate` which no model has been trained on since.

        There, the training set's own stage stands where a model's would.
        """
        name, records = (variant or "").lower(), self.records()
        wrote = [
            r for r in records if r.command == "regenerate" and r.chosen and name in ("", r.chosen)
        ]
        if not wrote or (not name and self.serving()):
            return self.served()
        latest, name = wrote[-1], wrote[-1].chosen
        if served := self.serving():
            for record in (served, *reversed(records)):
                trained = name in record.trained and record.dataset == served.dataset
                if trained and (
                    record.number > latest.number or _same_training_set(record, latest, name)
                ):
                    return self.served() if record is served else (record, name)
        stages = {name: {latest.settings.seed: latest.regenerated}}
        return latest.model_copy(update={"trained": stages}), name

    def serving(self) -> Record | None:
        """The served record, if there is one that can be read."""
        with suppress(UserError):
            return self.served()[0]
        return None

    def records(self) -> list[Record]:
        """Oldest first. A damaged record must not cost the folder its other ones."""
        paths = sorted(self.path.glob("records/[0-9]*.json"))
        if self._has_format_1():
            earlier = sorted(
                self.path.glob("earlier/*.json"), key=lambda path: path.stat().st_mtime
            )
            paths = [*earlier, self.path / POINTER]
        records = []
        for path in paths:
            try:
                records += _read(path)
            except UserError as error:
                say(f"Passing over a record. {error}")
        return [
            record.model_copy(update={"number": record.number or place})
            for place, record in enumerate(records, 1)
        ]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against other commands that would write to it."""
        for name in (POINTER, REPORT, REGENERATED):
            if (self.path / name).exists() and not (self.serving() or any(self.store.search())):
                raise UserError(
                    f"{self.path / name} was not made by this run, which would overwrite it. "
                    "Move it, or choose another --out."
                )
        try:
            claim = self.store.lock("rank").acquire(timeout=0)
        except Timeout:
            raise UserError(
                f"Another command is using {self.path}. Wait for it, or choose another --out."
            ) from None
        with claim:
            if gather(self._has_format_1())[0]:
                records = gather(self.records())[0]
                for record in records:
                    self._write(record)
                self.point(records[-1], records[-1].chosen)
            yield

    def append(self, record: Record) -> Record:
        """Number a record and keep it, unless it repeats the last one."""
        numbers = [int(path.stem) for path in self.path.glob("records/[0-9]*.json")]
        record = record.model_copy(update={"number": gather(max(numbers, default=0))[0]})
        with suppress(UserError):
            if _read(self._path(record))[0].model_dump_json() == record.model_dump_json():
                return record
        return self._write(record.model_copy(update={"number": record.number + 1}))

    def serve(self, record: Record, variant: str) -> None:
        """Move the pointer. At no moment does the top of the folder show another record's file."""
        for name in (REPORT, REGENERATED) if rank() == 0 else ():
            (self.path / name).unlink(missing_ok=True)
        self.point(record, variant)
        if record.regenerated:
            self.show_regenerated(record.regenerated)

    def point(self, record: Record, variant: str) -> None:
        path = self.path / POINTER
        if path.exists() and not self.serving():
            content = path.read_bytes()
            name = f"unreadable-{hashlib.sha256(content).hexdigest()[:16]}.txt"
            write_bytes(self.path / "records" / name, content)
            say(f"The earlier {POINTER} was unreadable. It is kept as records/{name}.")
        write_json(path, {"served": variant} | record.model_dump(mode="json"))
        gather(None)

    def show_regenerated(self, key: str) -> Path:
        write_bytes(self.path / REGENERATED, (self.store.open(key).path / REGENERATED).read_bytes())
        return self.path / REGENERATED

    def _has_format_1(self) -> bool:
        return bool(self.serving()) and read_versioned(self.path / POINTER)[0] == 1

    def _path(self, record: Record) -> Path:
        return self.path / "records" / f"{record.number:06}.json"

    def _write(self, record: Record) -> Record:
        write_json(self._path(record), record.model_dump(mode="json"))
        gather(None)
        return record


def _same_training_set(first: Record, second: Record, variant: str) -> bool:
    ours, theirs = (
        [
            record.dataset,
            own.variants[variant].shares,
            *(getattr(own, name) for name in _DATA_SECTIONS),
        ]
        for record, own in ((first, first.settings), (second, second.settings))
    )
    return ours == theirs


def _read(path: Path) -> list[Record]:
    version, content = read_versioned(path)
    try:
        return [
            Record(**r) for r in (records_from_format_1(content) if version == 1 else [content])
        ]
    except ValidationError, KeyError, AttributeError:
        raise damaged(path, "it is no record of a run") from None
