"""Ragged sequences of item indices: one flat array of items and one of offsets."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]


def offsets_of(lengths: ArrayLike) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The ranges `start .. start + length`, end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence `i` is `items[offsets[i]:offsets[i + 1]]`. A *row* is an index into `items`."""

    items: Ints
    offsets: Ints
    # Each row's time in seconds, or NaN, where a model asks for it.
    times: NDArray[np.float64] | None = None

    @classmethod
    def from_lengths(cls, items: ArrayLike, lengths: ArrayLike) -> Sequences:
        return cls(np.asarray(items, dtype=np.int64), offsets_of(lengths))

    @classmethod
    def from_lists(cls, lists: Sequence[Sequence[int]]) -> Sequences:
        items = np.fromiter(chain.from_iterable(lists), dtype=np.int64)
        return cls.from_lengths(items, [len(sequence) for sequence in lists])

    @classmethod
    def concatenate(cls, parts: Iterable[Sequences]) -> Sequences:
        parts = [cls.from_lists([]), *parts]
        joined = cls.from_lengths(
            np.concatenate([part.items for part in parts]),
            np.concatenate([part.lengths for part in parts]),
        )
        if all(part.times is None for part in parts):
            return joined
        return replace(joined, times=np.concatenate([part.known_times for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Ints:
        return self.items[self.offsets[index] : self.offsets[index + 1]]

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Ints:
        """The sequence that each row belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def positions(self) -> Ints:
        """Each row's place in its sequence, from 0."""
        return np.arange(len(self.items)) - self.offsets[self.owners]

    @property
    def remaining(self) -> Ints:
        """How many rows follow each row in its sequence."""
        return self.lengths[self.owners] - 1 - self.positions

    @property
    def known_times(self) -> NDArray[np.float64]:
        return np.full(len(self.items), np.nan) if self.times is None else self.times

    def gather(self, rows: Ints | NDArray[np.bool_], offsets: Ints) -> Sequences:
        """New sequences of these rows."""
        return Sequences(
            self.items[rows], offsets, None if self.times is None else self.times[rows]
        )

    def cut(self, starts: Ints, lengths: Ints) -> Sequences:
        """New sequences, each a run of rows."""
        return self.gather(spans(starts, lengths), offsets_of(lengths))

    def take(self, indices: Ints | NDArray[np.bool_] | slice) -> Sequences:
        return self.cut(self.offsets[:-1][indices], self.lengths[indices])

    def tail(self, count: int) -> Sequences:
        """The last `count` items of each sequence."""
        lengths = np.minimum(self.lengths, count)
        return self.cut(self.offsets[1:] - lengths, lengths)

    def keep(self, rows: NDArray[np.bool_]) -> Sequences:
        """The same sequences with only the marked rows. Some may become empty."""
        return self.gather(rows, offsets_of(rows)[self.offsets])

    def first_copies(self) -> Ints:
        """The index of the first copy of each distinct sequence, in order."""
        found = [np.empty(0, np.int64)]
        for length in np.unique(self.lengths):
            members = np.flatnonzero(self.lengths == length)
            table = self.items[self.offsets[members, None] + np.arange(length)]
            found.append(members[np.unique(table, axis=0, return_index=True)[1]])
        return np.sort(np.concatenate(found))

    def tolist(self) -> list[list[int]]:
        return [self[index].tolist() for index in range(len(self))]

    def fingerprint(self) -> str:
        digest = hashlib.sha256(np.ascontiguousarray(self.offsets).data)
        digest.update(np.ascontiguousarray(self.items).data)
        return digest.hexdigest()[:16]
