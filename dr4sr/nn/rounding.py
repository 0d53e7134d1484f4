"""The shapes and the precision in which rows go through a network.

oneDNN compiles a bfloat16 kernel for each shape that it meets, so row counts are rounded up.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

_MULTIPLE = 64


def rounded(count: int) -> int:
    return count + -count % _MULTIPLE


def round_rows(x: Tensor) -> Tensor:
    """Append rows of zeros, up to a round count."""
    return F.pad(x, (0, 0, 0, rounded(len(x)) - len(x)))


def autocast_dtype(x: Tensor) -> torch.dtype:
    """What autocast would multiply `x` in. Rows that stay in it are not cast at every layer."""
    low = not x.is_meta and torch.is_autocast_enabled(x.device.type)
    return torch.get_autocast_dtype(x.device.type) if low else x.dtype
