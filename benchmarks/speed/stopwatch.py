"""Timing the rounds of the real training loop."""

import time
from typing import Any

import numpy as np

from dr4sr.config.schedule import Schedule
from dr4sr.training.devices import choose_device
from dr4sr.training.loop import fit
from dr4sr.training.task import Task


def round_seconds(
    task: Task[Any], schedule: Schedule, device: str = "cpu"
) -> tuple[list[float], list[float]]:
    """Train without validation. Returns the seconds of each round's steps, and its mean loss."""
    starts, ends = [], []
    task.before_round = lambda: starts.append(time.perf_counter())
    # By then the loop has read the round's loss, so a GPU has finished.
    task.validate = lambda: ends.append(time.perf_counter())
    history = fit(task, schedule, device=choose_device(device))
    del task.before_round, task.validate
    return list(np.subtract(ends, starts)), [one["loss"] for one in history.rounds]
