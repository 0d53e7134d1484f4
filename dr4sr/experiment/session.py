"""What a command works with: its settings, its log and its run's folder."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dr4sr.artifacts.files import as_json
from dr4sr.config.load import given_settings, resolve
from dr4sr.config.recipes import flatten
from dr4sr.config.schema import Config
from dr4sr.data.load import NAMES, Source, load_dataset, source_name
from dr4sr.errors import UserError
from dr4sr.experiment.build import build
from dr4sr.progress import say
from dr4sr.runs.records import Record, RunFolder
from dr4sr.stages.stage import Stage, Workspace

# In order, the stages before `train`, each with the settings that it reads.
_SECTIONS = {
    "": ("data",),
    "pair": ("mining", "pairing", "seed"),
    "pretrain": ("embedding", "regenerator", "pretraining"),
    "regenerate": ("decoding",),
    "teacher": ("teacher", "labelling"),
}
# Each stage command depends on that many of them.
_UPSTREAM = {"mine": 1, "pretrain": 2, "regenerate": 3, "train": 5}
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")


@dataclass
class Session:
    folder: RunFolder
    space: Workspace
    config: Config
    callbacks: Sequence[Any]
    # The command's record so far.
    draft: Record
    # All that the user set, by dotted name.
    given: Mapping[str, Any]
    keys: set[str] = field(default_factory=set)

    def build(self, *targets: Stage) -> None:
        self.keys |= {stage.key for stage in build(targets, self.config.jobs)}

    def record(self, config: Config | None = None, **facts: Any) -> Record:
        """With the settings as they ended up, if a search has added to them."""
        settings = json.loads(json.dumps(asdict(config or self.config)))
        return Record.model_validate(
            self.draft.model_dump() | {"config": settings, "stages": sorted(self.keys)} | facts
        )


@contextmanager
def opened(command: str, data: Source, options: Mapping[str, Any]) -> Iterator[Session]:
    own, name = dict(options), source_name(data)
    out, logger, callbacks = (own.pop(key, None) for key in ("out", "logger", "callbacks"))
    given = given_settings(**own)
    folder = RunFolder(out or Path("runs", default_name(data)))
    log = (
        "" if out or not isinstance(data, str | Path) else os.path.relpath(Path(data).expanduser())
    )
    if log and (served := folder.serving()) and served.log not in ("", log):
        raise UserError(
            f"{folder.path} serves a model of {served.log}. Give {log} a folder of its own with "
            f"--out, or replace that model with --out {folder.path}."
        )
    taken, explicit = _taken_up(folder, command, name, given) if command in _UPSTREAM else ({}, [])
    config = resolve(taken | given, benchmark_of(data))
    space = Workspace(load_dataset(data, config.data), folder.store, config.device, logger)
    paths = sorted({*explicit, *(path.replace("-", "_") for path in given)})
    draft = Record(
        command=command,
        config={},
        given=paths,
        name=name,
        log=log,
    )
    with folder.claimed():
        yield Session(folder, space, config, callbacks or (), draft, given)


def benchmark_of(data: Source) -> str:
    return data if isinstance(data, str) and data in NAMES else ""


def default_name(data: Source) -> str:
    """A file's name without its format and its compression."""
    name = Path(source_name(data).lstrip(".") or "log")
    if isinstance(data, str | Path) and Path(data).expanduser().is_dir():
        return name.name
    return (Path(name.stem) if name.suffix.lower() in _COMPRESSED else name).stem


def _taken_up(
    folder: RunFolder, command: str, name: str, given: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """What earlier stage commands gave to the stages that this one depends on, and which of that
    was set by name. The rest came from their preset, so it yields to a preset that is named now."""
    earlier = [r for r in reversed(folder.records()) if r.command in _UPSTREAM and r.name == name]
    if not earlier:
        return {}, []
    own = {path.replace("-", "_") for path in given}
    own |= {path.replace("batch_size", "batch_events") for path in own}
    plain = flatten(as_json(resolve({"preset": given.get("preset", "default")}, name)))
    taken, explicit = {}, []
    for stage, sections in list(_SECTIONS.items())[: _UPSTREAM[command]]:
        ran = (r for r in earlier if any(key.startswith(stage) for key in r.stages))
        if (record := next(ran, None)) is None:
            continue
        for path, value in flatten(
            {section: record.config[section] for section in sections}
        ).items():
            named = (
                path.replace("batch_events", "batch_size") in record.given or path in record.given
            )
            # One `train` after another, each at its own seed, is no chain of stages.
            if (
                path in own
                or value == plain.get(path)
                or (path, record.command) == ("seed", "train")
            ):
                continue
            if named or "preset" not in given:
                taken[path] = value
                explicit += [path] if named else []
    if taken:
        listed = ", ".join(f"{path}={value}" for path, value in taken.items())
        say(f"Taking up from earlier commands in {folder.path}: {listed}.")
    return taken, explicit
