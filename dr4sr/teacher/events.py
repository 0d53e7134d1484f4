"""The training data as the teacher counts it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dr4sr.data.dataset import SideData
from dr4sr.data.examples import Floats
from dr4sr.data.log import Marks
from dr4sr.data.sequences import Ints, Sequences

_HELD_BACK = 0.1


@dataclass(frozen=True)
class Events:
    sequences: Sequences
    item_count: int
    # For each row, where the log has them: its time, and how much its event type says.
    times: Ints | None = None
    strengths: Floats | None = None

    @classmethod
    def of(cls, train: Sequences, item_count: int, side: SideData) -> Events:
        """A rare event type, such as a purchase among views, is a strong one."""
        strengths = None
        if side.events is not None and len(side.event_types) > 1:
            shares = np.bincount(side.events) / len(side.events)
            strengths = np.log(shares.max() / shares[side.events]).astype(np.float32)
        return cls(train, item_count, side.times, strengths)

    def keep(self, rows: Marks) -> Events:
        times, strengths = (x if x is None else x[rows] for x in (self.times, self.strengths))
        return Events(self.sequences.keep(rows), self.item_count, times, strengths)  # type: ignore[arg-type]

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.sequences.items, minlength=self.item_count)

    @cached_property
    def ages(self) -> Floats:
        """The share of the events that are later than each row: of all, or of its own user's."""
        if self.times is None:
            later = self.sequences.remaining / self.sequences.lengths[self.sequences.owners]
        else:
            later = 1 - np.searchsorted(np.sort(self.times), self.times, "right") / len(self.times)
        return later.astype(np.float32)

    @cached_property
    def typical_gap(self) -> float:
        """The median time from one of a user's events to the next."""
        assert self.times is not None
        gaps = np.diff(self.times)[self.sequences.positions[1:] > 0]
        return float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0

    def last_earlier_rows(self, ordered: bool) -> Ints:
        """For each row, the last of its user's that is strictly earlier, or -1."""
        rows, positions = np.arange(len(self.ages)), self.sequences.positions
        if self.times is not None and not ordered:
            tied = np.append(False, np.diff(self.times) == 0) & (positions > 0)
            rows = np.maximum.accumulate(np.where(tied, 0, rows))
        return np.where(positions[rows] > 0, rows - 1, -1)

    @property
    def held_back(self) -> Marks:
        """The end of the training data: its last tenth in time, or of each user's events."""
        return self.ages < _HELD_BACK
