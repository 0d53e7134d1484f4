"""The one Lightning module. It trains any `Task` in rounds, which are Lightning's epochs."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.optim import Optimizer

from dr4sr.config.schedule import Schedule
from dr4sr.errors import UserError
from dr4sr.ranks import average, rank, world_size
from dr4sr.training.averaging import Average
from dr4sr.training.devices import autocast
from dr4sr.training.optimizers import build_optimizers, optimizer_tensors, restore_optimizers
from dr4sr.training.state import History, load_checkpoint, save_checkpoint
from dr4sr.training.task import Task

# Lightning's hooks cost about as much as a tenth of a step, so each call does several steps.
_STEPS_PER_CALL = 16


class TrainingModule(LightningModule):
    """Every random draw follows from the seed and the round, so a resumed run repeats exactly."""

    def __init__(
        self,
        task: Task[Any],
        schedule: Schedule,
        seed: int,
        checkpoint: Path | None,
        report: Callable[..., None],
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.task, self.schedule, self.seed = task, schedule, seed
        self.checkpoint, self.report = checkpoint, report
        self.history = History()
        self._saved: dict[str, dict[str, Tensor]] = {}
        if checkpoint and checkpoint.exists():
            self.history, self._saved = load_checkpoint(checkpoint)
            task.load_state_dict(self._saved.pop("task"))
        self.best = self._saved.pop("best", {})
        self._average = Average(task, schedule.average_steps, self._saved.pop("average", {}))
        self._batches = self._draw_epoch()
        self._losses: list[Tensor] = []

    @property
    def finished(self) -> bool:
        out_of_patience = self.history.rounds_since_best >= self.schedule.patience
        return out_of_patience or len(self.history.rounds) >= self.schedule.max_rounds

    @property
    def _round_steps(self) -> int:
        return self.schedule.round_steps or math.ceil(len(self._batches) / world_size())

    def configure_optimizers(self) -> list[Optimizer]:
        decay = self.schedule.weight_decay
        decay = self.task.weight_decay if decay is None else decay
        self._optimizers = build_optimizers(self.task, self.schedule, decay)
        restore_optimizers(self._optimizers, self._saved.pop("optimizers", {}))
        return self._optimizers

    def train_dataloader(self) -> list[int]:
        """The number of steps for each call of `training_step` in this round."""
        starts = range(0, self._round_steps, _STEPS_PER_CALL)
        return [min(_STEPS_PER_CALL, self._round_steps - start) for start in starts]

    def on_train_epoch_start(self) -> None:
        self.task.step, self.task.round = self.history.steps, len(self.history.rounds)
        entropy = np.random.SeedSequence([self.seed, self.task.round, rank()])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        self.task.train()
        self.task.before_round()
        self._losses = []

    def training_step(self, steps: int, _index: int) -> None:
        precision = autocast(self.schedule.precision, self.device)
        for _ in range(steps):
            batch = self._next_batch()
            with precision:
                loss = self.task.loss(batch)
            self.manual_backward(loss)
            for optimizer in self._optimizers:
                optimizer.step()
                optimizer.zero_grad()
            self._losses.append(loss.detach())
            self.task.step = self.history.steps = self.history.steps + 1
            with precision:
                self.task.after_step(batch)
        self._average.update(steps, self.history.steps)
        # The earliest that training can stop is the honest estimate of the time left.
        left = self.schedule.patience - self.history.rounds_since_best
        if not self.history.rounds or "score" not in self.history.rounds[-1]:
            left = self.schedule.max_rounds if self.history.rounds else self.schedule.patience
        rounds = min(len(self.history.rounds) + left, self.schedule.max_rounds)
        self.report(self.history.steps, max(rounds * self._round_steps, self.history.steps))

    def on_train_epoch_end(self) -> None:
        loss = torch.stack(self._losses).float().mean()
        average([loss])
        if not loss.isfinite() or not all(p.isfinite().all() for p in self.task.parameters()):
            raise UserError(
                f"The loss diverged by step {self.history.steps:,}. Finished stages are kept. "
                f"Try a learning_rate below {self.schedule.learning_rate:g}."
            )
        self.task.eval()
        with self._average.applied():
            score = self.task.validate()
            scored = {} if score is None else {"score": score}
            self.history.rounds.append({"step": self.history.steps, "loss": float(loss), **scored})
            if self.history.rounds_since_best == 0:
                self.best = {key: value.clone() for key, value in self.task.state_dict().items()}
        if self.checkpoint:
            save_checkpoint(
                self.checkpoint,
                self.history,
                task=self.task.state_dict(),
                best=self.best,
                average=self._average.tensors,
                optimizers=optimizer_tensors(self._optimizers),
            )
        best = self.history.rounds[self.history.best_round].get("score")
        note = f"loss {loss:.3f}" + ("" if best is None else f", best validation {best:.4f}")
        self.report(self.history.steps, note=note)
        self.trainer.should_stop = self.finished

    def _draw_epoch(self) -> Sequence[Any]:
        return self.task.batches(np.random.default_rng([self.seed, self.history.epoch]))

    def _next_batch(self) -> Any:
        """The ranks take neighbouring batches of one stream, which runs on across rounds."""
        history = self.history
        batch = self._batches[(history.batch + rank()) % len(self._batches)]
        history.batch += world_size()
        if history.batch >= len(self._batches):
            history.epoch, history.batch = history.epoch + 1, 0
            self._batches = self._draw_epoch()
        return batch.to(self.device) if hasattr(batch, "to") else batch
