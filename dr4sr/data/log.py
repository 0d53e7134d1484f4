"""A log before its split: each user's events in order, and how they were read."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.vocabulary import Vocabulary

Marks = NDArray[np.bool_]


class Part(IntEnum):
    """What a row is for in a split, in the order of a user's rows."""

    # Neither trained on nor a target.
    HISTORY = -1
    TRAIN = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True)
class Times:
    """Exact integers that order the rows: a time's value times `10 ** decimals`."""

    ticks: Ints
    decimals: int
    # How the column was read, in words.
    format: str
    # Ticks in a second, where the ticks count from 1970 in UTC.
    per_second: int | None = None
    # Orders rows with equal ticks, where the log says how, as by a place in a cart.
    tie_breaker: Ints | None = None

    def take(self, rows: Ints | Marks) -> Times:
        tie_breaker = None if self.tie_breaker is None else self.tie_breaker[rows]
        return replace(self, ticks=self.ticks[rows], tie_breaker=tie_breaker)

    def breaking_ties(self, keys: list[Ints]) -> Times:
        """With the remaining ties ordered by each of `keys` in turn."""
        keys = keys if self.tie_breaker is None else [self.tie_breaker, *keys]
        if len(keys) > 1:
            keys = [np.unique(np.stack(keys, 1), axis=0, return_inverse=True)[1].ravel()]
        return replace(self, tie_breaker=keys[0]) if keys else self

    @property
    def keys(self) -> list[Ints]:
        """The most significant first."""
        return [self.ticks] if self.tie_breaker is None else [self.ticks, self.tie_breaker]


@dataclass(frozen=True)
class Rows:
    """One interaction a row, in the order of the file."""

    users: pd.Categorical
    items: pd.Categorical
    times: Times | None = None
    events: pd.Categorical | None = None
    parts: Ints | None = None

    def take(self, rows: Ints) -> Rows:
        return Rows(
            self.users[rows],
            self.items[rows],
            None if self.times is None else self.times.take(rows),
            None if self.events is None else self.events[rows],
            None if self.parts is None else self.parts[rows],
        )

    def sort_keys(self) -> list[Ints]:
        """What orders a user's rows, with the least significant first, as `np.lexsort` takes it."""
        by_time = [] if self.times is None else self.times.keys[::-1]
        return by_time if self.parts is None else [*by_time, self.parts]


@dataclass(frozen=True)
class Log:
    """No sequence is empty, every item occurs, and both vocabularies are sorted as text."""

    users: Vocabulary
    items: Vocabulary
    sequences: Sequences
    times: Times | None = None
    events: Ints | None = None
    event_types: list[str] = field(default_factory=list)
    # Each row's `Part`, once the log is split, or where it came so.
    parts: Ints | None = None
    # Whether the file has each user's rows from the newest to the oldest.
    newest_first: bool = False
    # The column that was used for each of user, item, time and event.
    columns: dict[str, str] = field(default_factory=dict)
    # How many rows were left out, by reason.
    left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_rows(cls, rows: Rows) -> Log:
        """Group rows by user and order them by time. Ties keep the order of the rows."""
        user_codes, user_ids = _sorted_codes(rows.users)
        item_codes, item_ids = _sorted_codes(rows.items)
        keys: list[NDArray[np.integer]] = [*rows.sort_keys(), user_codes]
        order = np.lexsort(keys)
        event_codes, event_types = (None, []) if rows.events is None else _sorted_codes(rows.events)
        return cls(
            Vocabulary(user_ids),
            Vocabulary(item_ids),
            Sequences.from_lengths(item_codes[order], np.bincount(user_codes)),
            times=None if rows.times is None else rows.times.take(order),
            events=None if event_codes is None else event_codes[order].astype(np.int64),
            event_types=event_types,
            parts=None if rows.parts is None else rows.parts[order],
            newest_first=rows.times is not None and _runs_backwards(order, user_codes, rows.times),
        )

    @classmethod
    def from_lines(cls, lines: Sequence[Sequence[str]]) -> Log:
        """Each line is a user's id and then that user's items."""
        users = categorical([line[0] for line in lines])
        items = categorical([item for line in lines for item in line[1:]])
        return cls.from_rows(Rows(users.repeat([len(line) - 1 for line in lines]), items))

    def rows_of(self, part: Part) -> Marks:
        return np.asarray(self.parts == part)

    def noting(self, *notes: str) -> Log:
        return replace(self, notes=[*self.notes, *notes])

    def counting(self, reason: str, count: int) -> Log:
        """Record that rows were left out. The reason completes "Left out 3 rows: ..."."""
        if not count:
            return self
        counted = replace(self, left_out={**self.left_out, reason: count})
        return counted.noting(f"Left out {plural(count, 'row')}: {reason}.")

    def keep(self, rows: Marks, reason: str) -> Log:
        """Only the marked rows, and only the users and items that still occur."""
        if rows.all():
            return self
        kept = self.sequences.keep(rows)
        users = kept.lengths > 0
        items = np.bincount(kept.items, minlength=len(self.items)) > 0
        renumbered = (np.cumsum(items) - 1)[kept.items]
        return replace(
            self,
            users=Vocabulary(self.users.ids[users]),
            items=Vocabulary(self.items.ids[items]),
            sequences=Sequences.from_lengths(renumbered, kept.lengths[users]),
            times=None if self.times is None else self.times.take(rows),
            events=None if self.events is None else self.events[rows],
            parts=None if self.parts is None else self.parts[rows],
        ).counting(reason, int((~rows).sum()))

    def histories(self) -> dict[str, list[str]]:
        """Each user's item ids, oldest first."""
        return {user: self.items.decode(self.sequences[u]) for u, user in enumerate(self.users.ids)}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def fold(text: str) -> str:
    """The same text whatever its letter case, width or form of accents."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def categorical(texts: Sequence[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(*pd.factorize(np.array(texts, dtype=object)))


def _runs_backwards(order: Ints, users: NDArray[np.integer], times: Times) -> bool:
    """Judged on the first million rows in `order`, which sorts them by user and time."""
    order = order[:1_000_000]
    steps = np.diff(order)[(np.diff(users[order]) == 0) & (np.diff(times.ticks[order]) > 0)]
    return len(steps) > 1 and bool((steps < 0).mean() >= 0.9)


def _sorted_codes(column: pd.Categorical) -> tuple[NDArray[np.int32], list[str]]:
    """Number the values that occur in text order, so that row order cannot show in an index."""
    used = np.flatnonzero(np.bincount(column.codes))
    ids = np.asarray(column.categories, dtype=object)[used]
    order = pc.sort_indices(pa.array(ids, pa.large_string())).to_numpy()
    ranks = np.zeros(len(column.categories), np.int32)
    ranks[used[order]] = np.arange(len(used))
    return ranks[column.codes], ids[order].tolist()
