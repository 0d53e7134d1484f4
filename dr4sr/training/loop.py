"""Running a task to its end under Lightning."""

import logging
import os
import signal
import warnings
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch

from dr4sr.config.schedule import Schedule
from dr4sr.progress import progress, say
from dr4sr.ranks import world_size
from dr4sr.training.state import History, TrainingState, load_checkpoint
from dr4sr.training.task import Task


def fit(
    task: Task[Any],
    schedule: Schedule,
    seed: int = 0,
    device: torch.device = torch.device("cpu"),
    checkpoint: Path | None = None,
    title: str = "Training",
    callbacks: Sequence[Any] = (),
    logger: Any = None,
    prefix: str = "",
) -> History:
    """Train `task`, and leave it on `device`, in evaluation mode, with its best parameters.

    If `checkpoint` exists, training goes on from it. `prefix` starts the names that are logged.
    """
    # Lightning takes seconds to import, and a run whose stages are finished never needs it.
    from dr4sr.training import callbacks as own
    from dr4sr.training.module import TrainingModule

    state = TrainingState()
    if checkpoint and checkpoint.exists():
        state = load_checkpoint(checkpoint)
        task.load_state_dict(state.task)
        say(f"{title}: continuing from step {state.history.steps:,}.")
    if not state.history.finished(schedule):
        module = TrainingModule(task, schedule, seed, state.history, prefix)
        initial = [deepcopy(callback.state_dict()) for callback in callbacks]
        with progress(title, total=1) as report, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            steps = schedule.average_steps
            ours = [own.EarlyStopping(state), own.Progress(report)]
            ours += [own.WeightAveraging(state, steps)] if steps else []
            ours += [own.Checkpoint(state, checkpoint)] if checkpoint else []
            _run(module, device, [*callbacks, *ours], logger)
        # Or one training's best score would stop the next.
        for callback, saved in zip(callbacks, initial, strict=True):
            callback.load_state_dict(saved)
    task.to(device).load_state_dict(state.best)
    task.eval()
    return state.history


def _run(module: Any, device: torch.device, callbacks: list[Any], logger: Any) -> None:
    from lightning_fabric.plugins.environments import LightningEnvironment, TorchElasticEnvironment
    from pytorch_lightning import Trainer
    from pytorch_lightning.callbacks import Checkpoint, ProgressBar
    from pytorch_lightning.strategies import DDPStrategy

    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    placement: dict[str, Any] = {
        "devices": [device.index or 0] if device.type == "cuda" else 1,
        # One process stays one process, even inside a SLURM or MPI job.
        "plugins": [LightningEnvironment()],
    }
    if world_size() > 1:
        local = int(os.environ["LOCAL_WORLD_SIZE"])
        ddp = DDPStrategy(cluster_environment=TorchElasticEnvironment(), broadcast_buffers=False)
        placement = {"devices": local, "num_nodes": world_size() // local, "strategy": ddp}
    trainer = Trainer(
        accelerator=device.type,
        max_epochs=module.schedule.max_rounds,
        callbacks=callbacks,
        logger=logger or False,
        enable_checkpointing=any(isinstance(callback, Checkpoint) for callback in callbacks),
        enable_progress_bar=any(isinstance(callback, ProgressBar) for callback in callbacks),
        enable_model_summary=False,
        num_sanity_val_steps=0,
        inference_mode=False,
        reload_dataloaders_every_n_epochs=1,
        use_distributed_sampler=False,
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
