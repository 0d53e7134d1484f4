"""A tensor that is derived from the parameters, and need not be made again while they rest."""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn


class EvaluationCache(nn.Module):
    """As a child module, it sees every change of mode and every load, and forgets at each."""

    def __init__(self) -> None:
        super().__init__()
        self._kept: Tensor | None = None
        self.register_load_state_dict_post_hook(EvaluationCache.forget)

    def forget(self, *_: object) -> None:
        self._kept = None

    def train(self, mode: bool = True) -> Self:
        self.forget()
        return super().train(mode)

    def forward(self, make: Callable[[], Tensor], device: torch.device) -> Tensor:
        if self.training or torch.is_grad_enabled():
            self.forget()
            return make()
        if self._kept is None or self._kept.device != device:
            self._kept = make()
        return self._kept
