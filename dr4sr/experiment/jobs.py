"""Worker processes that never outlive the command, however it ends."""

import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from dr4sr.errors import UserError
from dr4sr.progress import console
from dr4sr.ranks import world_size

# A worker imports the main script again, which only the command line is known to survive.
command_line = False
# What a training takes: torch itself, and so much for each event and each item.
_BYTES, _BYTES_PER_EVENT, _BYTES_PER_ITEM = 1 << 30, 400, 6000


def default_jobs(events: int, items: int, device: str) -> int:
    """A second thread gains a step little, so the cores go to whole trainings."""
    import torch

    from dr4sr.training.devices import choose_device

    if not command_line or world_size() > 1 or choose_device(device).type != "cpu":
        return 1
    each = _BYTES + _BYTES_PER_EVENT * events + _BYTES_PER_ITEM * items
    return max(min(torch.get_num_threads(), _memory() // each - 1), 1)


def _memory() -> int:
    """What is free now, within a container's limit."""
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    free = psutil.virtual_memory().available
    return min(free, int(text)) if text.isdecimal() else free


@contextmanager
def worker_pool(jobs: int) -> Iterator[Callable[..., Future[Any]]]:
    """Yield `submit(function, *arguments)`. The workers share this process's threads."""
    import torch

    spawn = multiprocessing.get_context("spawn")
    lifeline, held = spawn.Pipe(duplex=False)
    threads = max(torch.get_num_threads() // jobs, 1)
    pool = ProcessPoolExecutor(jobs, spawn, _start, (threads, lifeline))

    def submit(*call: Any) -> Future[Any]:
        with _deaf_to_ctrl_c():
            return pool.submit(*call)

    try:
        yield submit
        pool.shutdown()
    except BrokenProcessPool:
        raise UserError(
            "One of the jobs was killed, perhaps for lack of memory. Finished work is kept: "
            "give the command again with fewer --jobs."
        ) from None
    finally:
        held.close()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Processes started in here inherit the block, so that only their parent answers Ctrl-C."""
    mask = getattr(signal, "pthread_sigmask", lambda how, signals: None)  # Not on Windows.
    before = mask(getattr(signal, "SIG_BLOCK", 0), {signal.SIGINT})
    try:
        yield
    finally:
        mask(getattr(signal, "SIG_SETMASK", 0), before)


def _start(threads: int, lifeline: Any) -> None:
    import torch

    def end_with_the_parent() -> None:
        multiprocessing.connection.wait([lifeline])
        os._exit(1)

    torch.set_num_threads(threads)
    console.is_interactive = False  # Several bars cannot share a terminal's last line.
    threading.Thread(target=end_with_the_parent, daemon=True).start()
