"""Timing the rounds of the real training loop."""

import time
from typing import Any

import numpy as np

from dr4sr.config.schedule import Schedule
from dr4sr.training.loop import fit
from dr4sr.training.task import Task


def round_seconds(task: Task[Any], schedule: Schedule) -> tuple[list[float], list[float]]:
    """Train without validation. Returns the seconds of each round's steps, and its mean loss."""
    starts, ends, after_step = [], {}, task.after_step

    def note_step(batch: Any) -> None:
        after_step(batch)
        ends[task.round] = time.perf_counter()

    task.before_round = lambda: starts.append(time.perf_counter())
    task.after_step, task.validate = note_step, lambda: None
    history = fit(task, schedule)
    del task.after_step, task.validate
    return list(np.subtract(list(ends.values()), starts)), [one["loss"] for one in history.rounds]
