"""Worker processes that never outlive the command, however it ends."""

import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

from dr4sr.errors import UserError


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
    threading.Thread(target=end_with_the_parent, daemon=True).start()
