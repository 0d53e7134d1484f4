"""Running a task to its end under Lightning."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from dr4sr.config.schedule import Schedule
from dr4sr.progress import progress, say
from dr4sr.ranks import world_size
from dr4sr.training.state import History
from dr4sr.training.task import Task

CPU = torch.device("cpu")


def fit(
    task: Task[Any],
    schedule: Schedule,
    seed: int = 0,
    device: torch.device = CPU,
    checkpoint: Path | None = None,
    title: str = "Training",
) -> History:
    """Train `task`, and leave it on `device`, in evaluation mode, with its best parameters.

    If `checkpoint` exists, training goes on from it.
    """
    # Lightning takes seconds to import, and a run whose stages are finished never needs it.
    from dr4sr.training.module import TrainingModule

    with progress(title, total=1) as report:
        module = TrainingModule(task, schedule, seed, checkpoint, report)
        if module.history.rounds:
            say(f"{title}: continuing from step {module.history.steps:,}.")
        if not module.finished:
            with _quiet_lightning():
                _run(module, schedule, device)
    task.to(device).load_state_dict(module.best)
    task.eval()
    return module.history


def _run(module: Any, schedule: Schedule, device: torch.device) -> None:
    from lightning_fabric.plugins.environments import LightningEnvironment
    from pytorch_lightning import Trainer

    placement: dict[str, Any] = {
        "devices": [device.index or 0] if device.type == "cuda" else 1,
        # One process stays one process, even inside a SLURM or MPI job.
        "plugins": [LightningEnvironment()],
    }
    if world_size() > 1:
        from dr4sr.training.distributed import distributed_placement

        placement = distributed_placement()
    trainer = Trainer(
        accelerator=device.type,
        max_epochs=schedule.max_rounds,
        reload_dataloaders_every_n_epochs=1,
        use_distributed_sampler=False,
        barebones=True,
        **placement,
    )
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        trainer.fit(module)
    except SystemExit as stop:
        # Lightning answers SIGTERM with an exit status that means success.
        if trainer.received_sigterm:
            raise SystemExit(128 + signal.SIGTERM) from None
        # Lightning turns Ctrl-C into an exit, and ignores the next one.
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_interrupt)
        raise KeyboardInterrupt from None


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        yield
