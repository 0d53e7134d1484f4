"""Worker processes that never outlive the command, however it ends."""

import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

from dr4sr.errors import UserError

Result = TypeVar("Result")


def side_by_side(
    function: Callable[..., Result], work: Sequence[tuple[Any, ...]], jobs: int
) -> Iterator[tuple[int, Result]]:
    """Yield each call's place in `work` and its result, as it finishes."""
    spawn = multiprocessing.get_context("spawn")
    lifeline, held = spawn.Pipe(duplex=False)
    threads = max(torch.get_num_threads() // jobs, 1)
    pool = ProcessPoolExecutor(jobs, spawn, _start, (threads, lifeline))
    try:
        with _deaf_to_ctrl_c():
            places = {pool.submit(function, *one): number for number, one in enumerate(work)}
        yield from ((places[done], done.result()) for done in as_completed(places))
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
    def end_with_the_parent() -> None:
        multiprocessing.connection.wait([lifeline])
        os._exit(1)

    torch.set_num_threads(threads)
    threading.Thread(target=end_with_the_parent, daemon=True).start()
