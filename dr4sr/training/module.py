"""The one Lightning module. It trains any `Task` in rounds, which are Lightning's epochs."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from dr4sr.config.schedule import Schedule
from dr4sr.errors import UserError
from dr4sr.ranks import average, rank, world_size
from dr4sr.training.devices import autocast
from dr4sr.training.optimizers import build_optimizers, learning_rate_factor
from dr4sr.training.state import History
from dr4sr.training.task import Task


class RoundLoader:
    """One round's batches. The ranks take neighbours from a stream that runs on across rounds."""

    def __init__(self, task: Task[Any], steps: int | None, seed: int, history: History) -> None:
        self.task, self.steps, self.seed, self.history = task, steps, seed, history
        self._batches = self._draw_epoch()

    def __len__(self) -> int:
        return self.steps or math.ceil(len(self._batches) / world_size())

    def __iter__(self) -> Iterator[Any]:
        return (self._next_batch() for _ in range(len(self)))

    def _draw_epoch(self) -> Sequence[Any]:
        return self.task.batches(np.random.default_rng([self.seed, self.history.epoch]))

    def _next_batch(self) -> Any:
        history = self.history
        batch = self._batches[(history.batch + rank()) % len(self._batches)]
        history.batch += world_size()
        if history.batch >= len(self._batches):
            history.epoch, history.batch = history.epoch + 1, 0
            self._batches = self._draw_epoch()
        return batch


class TrainingModule(LightningModule):
    """Every random draw follows from the seed and the round, so a resumed run repeats exactly."""

    def __init__(
        self, task: Task[Any], schedule: Schedule, seed: int, history: History, prefix: str = ""
    ) -> None:
        super().__init__()
        # A large catalogue has a second optimizer, for its sparse embeddings.
        self.automatic_optimization = False
        self.task, self.schedule, self.seed, self.history = task, schedule, seed, history
        self.loader, self.prefix = RoundLoader(task, schedule.round_steps, seed, history), prefix
        self._losses: list[Tensor] = []

    def configure_optimizers(self) -> tuple[list[Optimizer], list[LambdaLR]]:
        optimizers, schedule = build_optimizers(self.task, self.schedule), self.schedule
        start, total = self.history.steps, schedule.max_rounds * len(self.loader)
        self._schedulers = [
            LambdaLR(optimizer, lambda step: learning_rate_factor(schedule, start + step, total))
            for optimizer in optimizers
        ]
        return optimizers, self._schedulers

    def train_dataloader(self) -> RoundLoader:
        return self.loader

    def val_dataloader(self) -> list[int]:
        """A task validates itself in one step."""
        return [0]

    def transfer_batch_to_device(self, batch: Any, device: torch.device, _: int) -> Any:
        return batch.to(device) if hasattr(batch, "to") else batch

    def on_train_epoch_start(self) -> None:
        self.task.step, self.task.round = self.history.steps, len(self.history.rounds)
        entropy = np.random.SeedSequence([self.seed, self.task.round, rank()])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        self.task.train()
        self.task.before_round()
        self._losses = []

    def training_step(self, batch: Any, _index: int) -> Tensor:
        precision = autocast(self.schedule.precision, self.device)
        with precision:
            loss = self.task.loss(batch)
        self.manual_backward(loss)
        # Only Lightning's wrapper counts a step, so that `global_step` rises by one.
        wrapped: Any = self.optimizers()
        first = wrapped[0] if isinstance(wrapped, list) else wrapped
        for optimizer in (first, *self.trainer.optimizers[1:]):
            optimizer.step()
            optimizer.zero_grad()
        for scheduler in self._schedulers:
            scheduler.step()
        self._losses.append(loss.detach())
        self.task.step = self.history.steps = self.history.steps + 1
        with precision:
            self.task.after_step(batch)
        return self._losses[-1]

    def validation_step(self, *_: Any) -> None:
        loss = torch.stack(self._losses).float().mean()
        average([loss])
        if not loss.isfinite() or not all(p.isfinite().all() for p in self.task.parameters()):
            raise UserError(
                f"The loss diverged by step {self.history.steps:,}. Finished stages are kept. "
                f"Try a learning_rate below {self.schedule.learning_rate:g}."
            )
        figures = {"step": self.history.steps, "loss": float(loss)}
        logged = {"train/loss": float(loss), "train/lr": self._schedulers[0].get_last_lr()[0]}
        if (score := self.task.validate()) is not None:
            figures["score"] = logged[f"validation/{self.task.metric}"] = score
        self.history.rounds.append(figures)
        self.log_dict(logged, batch_size=1, logger=False)
        # By our own count of steps, which goes on after an interruption.
        for logger in self.loggers:
            named = {self.prefix + name: float(value) for name, value in logged.items()}
            logger.log_metrics(named, self.history.steps)
            logger.save()
