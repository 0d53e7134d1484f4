"""Dropout without drawing a random number per element.

On a CPU, torch's dropout costs more than the layer that it follows. Here a mask is a window, at a
random offset, into one long pool of independent draws. Each mask has the right distribution, and
two masks line up only if they get the same offset, about once in a million.
"""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_OFFSETS = 1 << 20


@lru_cache(maxsize=32)
def _pool(rate: float, size: int, dtype: torch.dtype) -> Tensor:
    # A fixed seed: a mask must not depend on whether the pool was cached.
    with torch.inference_mode(False):
        draws = torch.rand(size + _OFFSETS, generator=torch.Generator().manual_seed(0))
        return ((draws >= rate) / (1 - rate)).to(dtype)


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if not x.is_cpu:
            return F.dropout(x, self.rate)
        size = x.numel()
        pool = _pool(self.rate, max(1 << size.bit_length(), _OFFSETS), x.dtype)
        offset = int(torch.randint(_OFFSETS, ()))
        return x * pool[offset : offset + size].view(x.shape)
