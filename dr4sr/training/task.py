"""What the training loop needs to know about the thing that it trains."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn


class Task[B](nn.Module):
    """All that must survive an interruption belongs in the task's `state_dict`."""

    # The finished steps and rounds, kept up to date by the loop.
    step = 0
    round = 0
    # Used unless the schedule sets its own.
    weight_decay = 0.0
    # The name of what `validate` returns.
    metric = "score"

    def batches(self, rng: np.random.Generator) -> Sequence[B]:
        """One epoch. A batch that has a `to(device)` method is moved by the loop."""
        raise NotImplementedError

    def loss(self, batch: B) -> Tensor:
        raise NotImplementedError

    def before_round(self) -> None:
        """Called at the start of each round."""

    def after_step(self, batch: B) -> None:
        """Called after each update of the parameters."""

    def validate(self) -> float | None:
        """A score to maximise. With None, training runs all its rounds and keeps the last."""
        return None
