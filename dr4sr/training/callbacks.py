"""Weight averaging, early stopping, checkpoints and progress, as Lightning callbacks.

Unlike Lightning's own, they keep their state as plain tensors, so that nothing is pickled.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from dr4sr.training.optimizers import optimizer_tensors, restore_optimizers
from dr4sr.training.state import TrainingState, save_checkpoint

# The average and the progress bar move once in this many steps, and at the end of a round.
_INTERVAL = 16


def _steps_due(trainer: Trainer, index: int) -> int:
    due = (index + 1) % _INTERVAL == 0 or index + 1 == trainer.num_training_batches
    return index % _INTERVAL + 1 if due else 0


class WeightAveraging(Callback):
    """Validates a moving average of the parameters, which scores better than the last ones."""

    def __init__(self, state: TrainingState, horizon: int) -> None:
        self.means, self.horizon = state.average, horizon

    @torch.no_grad()
    def on_train_batch_end(
        self, trainer: Trainer, module: Any, loss: Any, batch: Any, index: int
    ) -> None:
        if steps := _steps_due(trainer, index):
            # Early on the horizon is shorter, so that the random start does not linger.
            share = min(steps / min(self.horizon, module.history.steps / 4), 1.0)
            for name, parameter in module.task.named_parameters():
                mean = self.means[name] if name in self.means else parameter.clone()
                self.means[name] = mean.to(parameter).lerp_(parameter, share)

    @torch.no_grad()
    def _swap(self, trainer: Trainer, pl_module: Any) -> None:
        for name, mean in self.means.items():
            parameter = pl_module.task.get_parameter(name)
            self.means[name] = parameter.clone()
            parameter.copy_(mean)

    on_validation_start = on_validation_end = _swap


class EarlyStopping(Callback):
    """Keeps the parameters of the best round, and stops when the patience runs out."""

    def __init__(self, state: TrainingState) -> None:
        self.state = state

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if self.state.history.rounds_since_best == 0:
            self.state.best = {key: x.clone() for key, x in module.task.state_dict().items()}
        trainer.should_stop |= self.state.history.finished(module.schedule)


class Checkpoint(Callback):
    def __init__(self, state: TrainingState, path: Path) -> None:
        self.state, self.path = state, path

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        restore_optimizers(trainer.optimizers, self.state.optimizers)

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        self.state.task = module.task.state_dict()
        self.state.optimizers = optimizer_tensors(trainer.optimizers)
        save_checkpoint(self.path, self.state)


class Progress(Callback):
    def __init__(self, report: Callable[..., None]) -> None:
        self.report = report

    def on_train_batch_end(
        self, trainer: Trainer, module: Any, loss: Any, batch: Any, index: int
    ) -> None:
        if not _steps_due(trainer, index):
            return
        history, schedule, note = module.history, module.schedule, None
        # The earliest that training can stop is the honest estimate of the time left.
        rounds = len(history.rounds) + schedule.patience - history.rounds_since_best
        if history.rounds:
            best = history.rounds[history.best_round].get("score")
            rounds = schedule.max_rounds if best is None else rounds
            note = f"loss {history.rounds[-1]['loss']:.3f}"
            note += "" if best is None else f", best validation {best:.4f}"
        total = min(rounds, schedule.max_rounds) * len(module.loader)
        self.report(history.steps, max(total, history.steps), note)


class Pruning(Callback):
    """Stops a trial whose best score so far is below that of a `rival` after as many rounds."""

    def __init__(self, rival: Sequence[float]) -> None:
        self.rival = rival

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        scores = [figures["score"] for figures in module.history.rounds]
        # The first rounds are too noisy to judge by.
        trainer.should_stop |= len(scores) >= 3 and max(scores) < max(self.rival[: len(scores)])
