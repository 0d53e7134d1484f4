"""Sequences that remember where they came from, and their form on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from dr4sr.artifacts.files import read_table, write_table
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import windows

NONE = -1
READABLE_LENGTH = 6


def to_arrow(sequences: Sequences) -> pa.Array:
    return pa.LargeListArray.from_arrays(sequences.offsets, sequences.items)


def from_arrow(column: pa.ChunkedArray) -> Sequences:
    lists = column.combine_chunks()
    return Sequences.from_lengths(np.array(lists.flatten()), np.array(lists.value_lengths()))


def write_sequences(path: Path, sequences: Sequences) -> None:
    write_table(path, pa.table({"items": to_arrow(sequences)}))


def read_sequences(path: Path) -> Sequences:
    return from_arrow(read_table(path)["items"])


@dataclass(frozen=True, eq=False)
class UserSequences:
    """Each sequence with its user and the regenerator's memory that wrote it, or `NONE`."""

    sequences: Sequences
    users: Ints
    memories: Ints
    # For sequences that the teacher labelled, the row of each one's first label, or `NONE`.
    labels: Ints | None = None

    @classmethod
    def of(cls, sequences: Sequences, users: Ints | None = None) -> UserSequences:
        nothing = np.full(len(sequences), NONE)
        return cls(sequences, nothing if users is None else users, nothing)

    @classmethod
    def concatenate(cls, parts: Sequence[UserSequences]) -> UserSequences:
        return cls(
            Sequences.concatenate(part.sequences for part in parts),
            np.concatenate([part.users for part in parts]),
            np.concatenate([part.memories for part in parts]),
            np.concatenate([part.first_labels for part in parts]),
        )

    @classmethod
    def from_table(cls, table: pa.Table) -> UserSequences:
        return cls(from_arrow(table["items"]), np.array(table["user"]), np.array(table["memory"]))

    def __len__(self) -> int:
        return len(self.sequences)

    def take(self, indices: Ints) -> UserSequences:
        return UserSequences(
            self.sequences.take(indices),
            self.users[indices],
            self.memories[indices],
            None if self.labels is None else self.labels[indices],
        )

    def changed(self, sequences: Sequences) -> UserSequences:
        """Other items for the same users. Labels no longer fit them."""
        return UserSequences(sequences, self.users, self.memories)

    @property
    def first_labels(self) -> Ints:
        return np.full(len(self), NONE) if self.labels is None else self.labels

    def windows(self, size: int, last_only: bool) -> UserSequences:
        """Cut as `data.windows` does, each piece with its user and its labels."""
        whole = self.sequences
        rows, owners = windows(
            Sequences(np.arange(len(whole.items)), whole.offsets), size, last_only
        )
        shifts = rows.items[rows.offsets[:-1]] - whole.offsets[owners]
        return UserSequences(
            whole.gather(rows.items, rows.offsets),
            self.users[owners],
            self.memories[owners],
            None if self.labels is None else self.labels[owners] + shifts,
        )

    def table(self) -> pa.Table:
        items = to_arrow(self.sequences)
        return pa.table({"items": items, "user": self.users, "memory": self.memories})


def example_sources(sequences: Sequences) -> list[int]:
    """Three to show, picked by length and at random, never by how their outputs look."""
    order = np.random.default_rng(0).permutation(len(sequences))
    distances = abs(sequences.lengths[order] - READABLE_LENGTH)
    return order[np.argsort(distances, kind="stable")][:3].tolist()
