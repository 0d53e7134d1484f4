"""Ragged rows packed into bins, so that attention is a few dense products.

Each sequence takes a power of two of slots. Laid out largest first, they never straddle a bin.
Short sequences share bins of 16 slots, and longer ones share bins that fit the longest. A mask
keeps the sequences of one bin apart. This is the only place where padding exists.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from dr4sr.data.sequences import Ints, Sequences

_BIN = 16
_ROUND = 64


def round_rows(x: Tensor) -> Tensor:
    """Append one or more rows of zeros, up to a round count.

    oneDNN compiles a bfloat16 kernel for each shape that it meets, so shapes must repeat.
    """
    return F.pad(x, (0, 0, 0, _ROUND - len(x) % _ROUND))


class _Move(torch.autograd.Function):
    """Reorder rows. The adjoint is the reverse move, which is far cheaper than a scatter.

    Empty slots copy a filler row and filler rows copy an empty slot. Neither reaches the loss, so
    the gradient that they copy back is zero.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, index: Tensor, reverse: Tensor) -> Tensor:
        ctx.indices = (reverse, index)
        return x.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Move.apply(gradient, *ctx.indices), None, None


class Packing:
    """The slots of a batch's rows, which must have been through `round_rows`.

    `queries`, if given, are placed in the slots of `sequences`, and must not be longer.
    """

    def __init__(
        self, sequences: Sequences, device: torch.device, queries: Sequences | None = None
    ) -> None:
        room = 1 << np.frexp(sequences.lengths - 1)[1].astype(np.int64)
        long_width, long_room = int(room.max()), int(room[room > _BIN].sum())
        self._long_slots = -(-long_room // long_width) * long_width
        short_slots = ((int(room.sum()) - long_room) // _ROUND + 1) * _ROUND
        self._slot_count = self._long_slots + short_slots
        groups = [(self._long_slots, long_width), (short_slots, _BIN)]
        self._groups = [(slots // width, width) for slots, width in groups if slots]
        order = np.argsort(-room, kind="stable")
        starts = np.where(room > _BIN, 0, self._long_slots - long_room)
        starts[order] += np.cumsum(room[order]) - room[order]
        self._key_slots = starts[sequences.owners] + sequences.positions
        self._query_slots = (
            self._key_slots if queries is None else starts[queries.owners] + queries.positions
        )
        self._owners = sequences.owners
        self._device = device
        self._moves: dict[tuple[int, int, int], tuple[Tensor, Tensor]] = {}

    def _move(self, slots: Ints, rows: int, pieces: int) -> tuple[Tensor, Tensor]:
        """Indices between [rows, pieces] and, group after group, [pieces, slots]."""
        key = (id(slots), rows, pieces)
        if key not in self._moves:
            assert rows > len(slots), "The last row must be a filler."
            first = np.where(slots < self._long_slots, 0, self._long_slots)
            size = np.where(slots < self._long_slots, self._long_slots, self._slot_count) - first
            places = (first * (pieces - 1) + slots)[:, None] + size[:, None] * np.arange(pieces)
            pack = np.full(self._slot_count * pieces, rows * pieces - 1)
            pack[places.ravel()] = np.arange(places.size)
            unpack = np.full(rows * pieces, len(pack) - 1)
            unpack[: places.size] = places.ravel()
            self._moves[key] = (self._tensor(pack), self._tensor(unpack))
        return self._moves[key]

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def pack(self, x: Tensor, parts: int, heads: int, queries: bool = False) -> list[list[Tensor]]:
        """[rows, parts × heads × d] to, for each group and part, [heads × bins, width, d]."""
        slots = self._query_slots if queries else self._key_slots
        flat = x.reshape(len(x) * parts * heads, -1)
        packed = _Move.apply(flat, *self._move(slots, len(x), parts * heads))
        sizes = [heads * bins * width for bins, width in self._groups for _ in range(parts)]
        pieces = iter(packed.split(sizes))
        return [
            [next(pieces).view(heads * bins, width, -1) for _ in range(parts)]
            for bins, width in self._groups
        ]

    def unpack(self, groups: list[Tensor], rows: int, heads: int) -> Tensor:
        """The inverse of `pack` for one part, at the queries' slots."""
        pack, unpack = self._move(self._query_slots, rows, heads)
        packed = torch.cat([group.flatten(0, 1) for group in groups])
        return _Move.apply(packed, unpack, pack).view(rows, -1)

    def _by_bin(self, values: NDArray[Any], empty: float) -> list[NDArray[Any]]:
        """A value for each key row, as [bins, width] for each group."""
        slots = np.full(self._slot_count, empty, np.float32)
        slots[self._key_slots] = values
        pieces = [piece for piece in np.split(slots, [self._long_slots]) if len(piece)]
        return [piece.reshape(shape) for piece, shape in zip(pieces, self._groups, strict=True)]

    @cached_property
    def full_biases(self) -> list[Tensor]:
        """For each group, [bins, width, width]: 0 within a sequence and hugely negative across."""
        # Empty slots attend to each other, so that no row of a softmax is all masked.
        groups = map(self._tensor, self._by_bin(self._owners, empty=-1))
        return [(one[:, :, None] - one[:, None, :]).abs_().mul_(-1e24) for one in groups]

    @cached_property
    def causal_biases(self) -> list[Tensor]:
        return [one + torch.full_like(one[0], -1e24).triu_(1) for one in self.full_biases]

    def log_partition(self, queries: Tensor, keys: Tensor, bias: NDArray[Any]) -> Tensor:
        """log Σ exp(q·k + bias) for each query row, over the keys of its own sequence."""
        packed = self.pack(queries, 1, 1, queries=True), self.pack(round_rows(keys), 1, 1)
        groups = zip(*packed, self._by_bin(bias, empty=0), self.full_biases, strict=True)
        sums = []
        with torch.autocast(queries.device.type, enabled=False):
            for (query,), (key,), own, mask in groups:
                logits = torch.bmm(query, key.mT) + mask + self._tensor(own)[:, None]
                peak = logits.detach().amax(2, keepdim=True)
                # Clamped, because exp is many times slower where it underflows.
                sums.append((logits - peak).clamp(min=-80).exp().sum(2, keepdim=True).log() + peak)
        return self.unpack(sums, len(queries), 1)[:, 0]
