"""A moving average of a task's parameters, which scores better and more steadily than the last."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class Average:
    """With no `horizon`, the average is the parameters themselves."""

    def __init__(self, task: nn.Module, horizon: int | None, saved: Mapping[str, Tensor]) -> None:
        self.task, self.horizon, self.tensors = task, horizon, dict(saved)

    @torch.no_grad()
    def update(self, new_steps: int, all_steps: int) -> None:
        if self.horizon is None:
            return
        # Early on the horizon is shorter, so that the random start does not linger.
        share = min(new_steps / min(self.horizon, all_steps / 4), 1.0)
        for name, parameter in self.task.named_parameters():
            mean = self.tensors.get(name)
            self.tensors[name] = (
                parameter.clone() if mean is None else mean.to(parameter).lerp_(parameter, share)
            )

    @contextmanager
    def applied(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    @torch.no_grad()
    def _swap(self) -> None:
        for name, mean in self.tensors.items():
            parameter = self.task.get_parameter(name)
            self.tensors[name] = parameter.clone()
            parameter.copy_(mean)
