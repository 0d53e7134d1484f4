"""A stage as the plan knows it, and what it is given when it is built."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dr4sr.artifacts.files import as_json
from dr4sr.config.schedule import Schedule
from dr4sr.data.dataset import Dataset
from dr4sr.data.fingerprints import Fingerprints, digest
from dr4sr.runs.store import CHECKPOINT, Artifact, Store

if TYPE_CHECKING:
    import torch

    from dr4sr.training.state import History
    from dr4sr.training.task import Task

Summary = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Workspace:
    """The data, and where and how its stages are built. Only the data has a say in their keys."""

    dataset: Dataset
    store: Store
    device: str = "auto"
    logger: str | Any = None

    @cached_property
    def digests(self) -> Fingerprints:
        return Fingerprints(self.dataset)


@dataclass(frozen=True, eq=False)
class Stage:
    name: str
    title: str
    workspace: Workspace
    # Called as `build(job, **settings)`. It fills `job.folder` and returns a summary.
    build: Callable[..., Summary]
    settings: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, Stage] = field(default_factory=dict)
    # Digests of the data that it reads, and what stands for a setting in the key. None omits one.
    identity: Mapping[str, Any] = field(default_factory=dict)
    # Refuses an output that later stages cannot use, before any of them starts.
    check: Callable[[Artifact], None] | None = None
    # Raised when the code starts to give other results, so that old outputs are not reused.
    version: int = 1
    stored_key: str = ""

    @classmethod
    def finished(cls, workspace: Workspace, stage: Artifact) -> Stage:
        """An earlier command's stage, as an input of new ones."""
        return cls(stage.name, stage.key, workspace, dict, stored_key=stage.key)

    @cached_property
    def depends(self) -> dict[str, Any]:
        merged = {**self.settings, **self.identity}
        return as_json({name: value for name, value in merged.items() if value is not None})

    @cached_property
    def key(self) -> str:
        return self.stored_key or self.key_given({role: s.key for role, s in self.inputs.items()})

    def key_given(self, inputs: Mapping[str, Any]) -> str:
        return f"{self.name}-{digest(self.version, self.depends, as_json(inputs))}"

    def output(self) -> Artifact:
        return self.workspace.store.open(self.key)


class Job:
    def __init__(self, stage: Stage, folder: Path) -> None:
        self.folder, self.title, self.dataset = folder, stage.title, stage.workspace.dataset
        self.inputs = {role: source.output() for role, source in stage.inputs.items()}
        self._workspace, self._key = stage.workspace, stage.key

    @property
    def device(self) -> torch.device:
        from dr4sr.training.devices import choose_device

        return choose_device(self._workspace.device)

    def fit(
        self, task: Task[Any], schedule: Schedule, seed: int, callbacks: Sequence[Any] = ()
    ) -> History:
        from dr4sr.training.loggers import build_logger
        from dr4sr.training.loop import fit

        name = "".join(c if c.isalnum() or c in "+-" else "_" for c in self.title.replace(",", ""))
        logger, prefix = self._workspace.logger, f"{name}/"
        if isinstance(logger, str):
            folder = self._workspace.store.run / "logs"
            logger, prefix = build_logger(logger, folder, f"{name}-{self._key[-8:]}"), ""
        checkpoint = self.folder / CHECKPOINT
        return fit(
            task, schedule, seed, self.device, checkpoint, self.title, callbacks, logger, prefix
        )
