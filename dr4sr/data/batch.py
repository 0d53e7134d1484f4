"""Sequences as tensors: flat rows, with no padding."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.examples import Examples
from dr4sr.data.sequences import Ints, Sequences

B = TypeVar("B")

_NO_EXAMPLES = Examples.next_items(Sequences.from_lists([]), np.empty(0, np.int64))


def to_device(array: np.ndarray[Any, Any], device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU does not wait for the work that is queued there."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


@dataclass(frozen=True, eq=False)
class Batch:
    """`T` rows in `len(batch)` sequences, none of them empty, and the examples asked of them."""

    sequences: Sequences
    # The user behind each sequence, or -1.
    users: Ints | None = None
    examples: Examples = _NO_EXAMPLES
    device: torch.device = field(default=torch.device("cpu"))

    @classmethod
    def for_training(cls, sequences: Sequences, users: Ints, examples: Examples) -> Batch:
        """A batch without the rows after each sequence's last example, which nothing reads."""
        lengths = np.zeros(len(sequences), np.int64)
        owners, positions = sequences.owners[examples.rows], sequences.positions[examples.rows]
        np.maximum.at(lengths, owners, positions + 1)
        asked = lengths > 0
        rows = (np.cumsum(lengths) - lengths)[owners] + positions
        inputs = sequences.cut(sequences.offsets[:-1][asked], lengths[asked])
        return cls(inputs, users[asked], replace(examples, rows=rows))

    def __len__(self) -> int:
        return len(self.sequences)

    def to(self, device: torch.device) -> Batch:
        return self if device == self.device else replace(self, device=device)

    def tensor(self, array: np.ndarray[Any, Any]) -> Tensor:
        return to_device(array, self.device)

    @cached_property
    def items(self) -> Tensor:
        """[T] the item at each row."""
        return self.tensor(self.sequences.items)

    @cached_property
    def positions(self) -> Tensor:
        """[T] each row's place in its sequence, from 0."""
        return self.tensor(self.sequences.positions)

    @cached_property
    def owners(self) -> Tensor:
        """[T] the sequence that each row belongs to."""
        return self.tensor(self.sequences.owners)

    @cached_property
    def times(self) -> Tensor:
        """[T] seconds since its sequence's first row, or NaN in a sequence that was made up."""
        sequences, times = self.sequences, self.sequences.known_times
        return self.tensor(times - times[sequences.offsets[sequences.owners]]).float()

    @cached_property
    def lengths(self) -> Tensor:
        return self.tensor(self.sequences.lengths)

    @cached_property
    def last_rows(self) -> Tensor:
        return self.tensor(self.sequences.offsets[1:] - 1)

    def pad(self, x: Tensor) -> Tensor:
        """[T, d] to [sequences, longest, d], with zeros on the right, for stock torch modules."""
        padded = x.new_zeros(len(self), int(self.sequences.lengths.max()), *x.shape[1:])
        return padded.index_put((self.owners, self.positions), x)

    def unpad(self, padded: Tensor) -> Tensor:
        """The inverse of `pad`."""
        return padded[self.owners, self.positions]

    def prefixes(self, rows: Ints) -> Batch:
        """One sequence for each of `rows`: the prefix that ends there."""
        positions, owners = self.sequences.positions[rows], self.sequences.owners[rows]
        users = None if self.users is None else self.users[owners]
        return Batch(self.sequences.cut(rows - positions, positions + 1), users, device=self.device)


class LazyBatches(Sequence[B]):
    """An epoch whose batches are built when they are asked for."""

    def __init__(self, count: int, build: Callable[[int], B]) -> None:
        self._count, self._build = count, build

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._build(range(self._count)[index])
