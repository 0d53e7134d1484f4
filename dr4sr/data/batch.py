"""Sequences as tensors: flat rows, with no padding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dr4sr.data.examples import Examples
from dr4sr.data.sequences import Ints, Sequences, offsets_of

# In bytes. Vectorised GPU kernels read this many at a time.
_ALIGNMENT = 16

_NO_EXAMPLES = Examples.next_items(Sequences.from_lists([]), np.empty(0, np.int64))


def to_device(arrays: Sequence[NDArray[Any]], device: torch.device) -> list[Tensor]:
    """In one copy. From pinned memory, it does not wait for the work that is queued on a GPU."""
    tensors = [torch.from_numpy(array) for array in arrays]
    if device.type == "cpu":
        return tensors
    starts = offsets_of([x.nbytes + -x.nbytes % _ALIGNMENT for x in tensors]).tolist()

    def views(buffer: Tensor) -> list[Tensor]:
        parts = zip(tensors, starts, strict=False)
        return [buffer[at : at + x.nbytes].view(x.dtype).view(x.shape) for x, at in parts]

    staged = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
    for view, tensor in zip(views(staged), tensors, strict=True):
        view.copy_(tensor)
    return views(staged.to(device, non_blocking=True))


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

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return self.tensors(array)[0]

    def tensors(self, *arrays: NDArray[Any]) -> list[Tensor]:
        return to_device(arrays, self.device)

    @cached_property
    def _moved(self) -> dict[str, Tensor]:
        sequences, examples = self.sequences, self.examples
        arrays: dict[str, NDArray[Any]] = {
            "items": sequences.items,
            "positions": sequences.positions,
            "owners": sequences.owners,
            "lengths": sequences.lengths,
            "last_rows": sequences.offsets[1:] - 1,
            "example_rows": examples.rows,
            "targets": examples.targets,
            "weights": examples.weights / examples.weights.sum(),
        }
        return dict(zip(arrays, self.tensors(*arrays.values()), strict=True))

    @cached_property
    def items(self) -> Tensor:
        """[T] the item at each row."""
        return self._moved["items"]

    @property
    def positions(self) -> Tensor:
        """[T] each row's place in its sequence, from 0."""
        return self._moved["positions"]

    @property
    def owners(self) -> Tensor:
        """[T] the sequence that each row belongs to."""
        return self._moved["owners"]

    @property
    def example_rows(self) -> Tensor:
        return self._moved["example_rows"]

    @property
    def targets(self) -> Tensor:
        return self._moved["targets"]

    @property
    def weights(self) -> Tensor:
        """Each example's share of the batch's loss."""
        return self._moved["weights"]

    @cached_property
    def times(self) -> Tensor:
        """[T] seconds since its sequence's first row, or NaN in a sequence that was made up."""
        sequences, times = self.sequences, self.sequences.known_times
        return self.tensor(times - times[sequences.offsets[sequences.owners]]).float()

    @property
    def lengths(self) -> Tensor:
        return self._moved["lengths"]

    @cached_property
    def last_rows(self) -> Tensor:
        return self._moved["last_rows"]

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


class LazyBatches[B](Sequence[B]):
    """An epoch whose batches are built when they are asked for."""

    def __init__(self, count: int, build: Callable[[int], B]) -> None:
        self._count, self._build = count, build

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._build(range(self._count)[index])
