"""Where a network runs, and in what precision."""

import os
from contextlib import AbstractContextManager
from typing import Any

import torch

from dr4sr.errors import UserError


def choose_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. Under `torchrun`, plain `cuda` is the rank's own GPU."""
    kind, _, number = name.lower().partition(":")
    if kind not in ("auto", "cpu", "cuda") or (number and not number.isdigit()):
        raise UserError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if kind == "cpu" or (kind == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise UserError(f"There is no CUDA device {index} on this machine. Use --device cpu.")
    return torch.device("cuda", index)


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def autocast(precision: str, device: torch.device) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(precision, device))
