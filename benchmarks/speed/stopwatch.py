"""Timing the rounds of the real training loop."""

import time
from typing import Any

import numpy as np

from dr4sr.config.schedule import Schedule
from dr4sr.training.loop import fit
from dr4sr.training.task import Task


def round_seconds(task: Task[Any], schedule: Schedule) -> tuple[list[float], list[float]]:
    """Train without validation. Returns each round's seconds and mean loss."""
    starts, ends = [], []
    task.before_round = lambda: starts.append(time.perf_counter())
    task.validate = lambda: ends.append(time.perf_counter())
    history = fit(task, schedule)
    del task.validate
    return list(np.subtract(ends, starts)), [one["loss"] for one in history.rounds]
