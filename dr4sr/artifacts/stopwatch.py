"""The time that a stage has taken, over all the commands that worked on it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dr4sr.artifacts.files import read_json, write_json
from dr4sr.errors import UserError

SPENT = ".spent.json"

_running: dict[Path, Callable[[], dict[str, float]]] = {}


@contextmanager
def timing(folder: Path) -> Iterator[Callable[[], dict[str, float]]]:
    """Yield a reading of `seconds` and `cpu_seconds`, which starts from the last `note_time`."""
    try:
        before = read_json(folder / SPENT)
    except UserError:
        before = {"seconds": 0.0, "cpu_seconds": 0.0}
    wall, cpu = time.perf_counter() - before["seconds"], time.process_time() - before["cpu_seconds"]
    _running[folder] = lambda: {
        "seconds": time.perf_counter() - wall,
        "cpu_seconds": time.process_time() - cpu,
    }
    try:
        yield _running[folder]
    finally:
        del _running[folder]


def note_time(folder: Path) -> None:
    """Called with each checkpoint, so that work is counted once: when it is kept."""
    if folder in _running:
        write_json(folder / SPENT, _running[folder]())
