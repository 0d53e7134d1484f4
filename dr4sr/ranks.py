"""Sharing work among the processes that `torchrun` starts. With one process, all are no-ops."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor


def world_size() -> int:
    return int(os.environ["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def rank() -> int:
    return int(os.environ["RANK"]) if world_size() > 1 else 0


def _group() -> Any:
    import torch
    import torch.distributed as dist

    if not dist.is_initialized():
        # Objects are gathered through Gloo, so that none lands on the first rank's GPU.
        with_gpu = torch.cuda.is_available() and dist.is_nccl_available()
        if with_gpu:
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        dist.init_process_group("cpu:gloo,cuda:nccl" if with_gpu else "gloo")
    return dist


def gather[Result](value: Result) -> list[Result]:
    """Every rank's value. It also makes the ranks wait for each other."""
    values = [value] * world_size()
    if world_size() > 1:
        _group().all_gather_object(values, value)
    return values


def shared_map[Job, Result](work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Each rank does some of the jobs, and all get every result, in order."""
    size = world_size()
    results = gather([work(job) for job in jobs[rank() :: size]])
    return [results[index % size][index // size] for index in range(len(jobs))]


def average(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the ranks."""
    if world_size() > 1:
        for tensor in tensors:
            _group().all_reduce(tensor)
            tensor /= world_size()
