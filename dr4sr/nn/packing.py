"""Ragged rows packed into bins, so that attention is a few dense products.

Short sequences share bins of 16 slots and long ones get a bin each. A mask keeps the sequences of
one bin apart. This is the only place where padding exists.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dr4sr.data.sequences import Ints, Sequences, offsets_of

_BIN = 16
_ROW_MULTIPLE = 64
# Powers of two, laid out largest first, never straddle a bin.
_ROOM = np.array([1 << max(length - 1, 0).bit_length() for length in range(_BIN + 1)])


def round_rows(x: Tensor) -> Tensor:
    """Append zero rows up to a round count. oneDNN compiles a kernel for each shape it meets."""
    return F.pad(x, (0, 0, 0, -len(x) % _ROW_MULTIPLE))


class _Move(torch.autograd.Function):
    """Reorder rows, where the index `len(x)` gives zeros. Its adjoint is the reverse move."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, index: Tensor, reverse: Tensor) -> Tensor:
        ctx.indices = (reverse, index)
        return torch.cat([x, x.new_zeros(1, x.shape[1])]).index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Move.apply(gradient, *ctx.indices), None, None


class Packing:
    """The slots of a batch's rows. `queries`, if given, are placed in the slots of `sequences`."""

    def __init__(
        self, sequences: Sequences, device: torch.device, queries: Sequences | None = None
    ) -> None:
        lengths = sequences.lengths
        long = lengths > _BIN
        long_width = -(-int(lengths.max()) // _BIN) * _BIN
        room = np.where(long, long_width, _ROOM[np.minimum(lengths, _BIN)])
        order = np.argsort(-room, kind="stable")
        ends = offsets_of(room[order])
        starts = np.empty_like(lengths)
        starts[order] = ends[:-1]
        self._long_slots = int(long.sum()) * long_width
        self._slot_count = -(-int(ends[-1]) // _BIN) * _BIN
        groups = [(self._long_slots, long_width), (self._slot_count - self._long_slots, _BIN)]
        self._groups = [(slots // width, width) for slots, width in groups if slots]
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
            first = np.where(slots < self._long_slots, 0, self._long_slots)
            size = np.where(slots < self._long_slots, self._long_slots, self._slot_count) - first
            places = (first * (pieces - 1) + slots)[:, None] + size[:, None] * np.arange(pieces)
            pack = np.full(self._slot_count * pieces, rows * pieces)
            pack[places.ravel()] = np.arange(places.size)
            unpack = np.full(rows * pieces, len(pack))
            unpack[: places.size] = places.ravel()
            self._moves[key] = (self._tensor(pack), self._tensor(unpack))
        return self._moves[key]

    def _tensor(self, array: np.ndarray[Any, Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def pack(self, x: Tensor, parts: int, heads: int, queries: bool = False) -> list[list[Tensor]]:
        """[rows, parts × heads × d] to, for each group and part, [heads × bins, width, d]."""
        slots = self._query_slots if queries else self._key_slots
        flat = x.reshape(len(x) * parts * heads, -1)
        packed = _Move.apply(flat, *self._move(slots, len(x), parts * heads))
        if packed.is_cpu and packed.dtype == torch.bfloat16:
            packed = packed.float()  # Products this small are faster in single precision.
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

    @cached_property
    def _together(self) -> list[np.ndarray[Any, Any]]:
        # Empty slots attend to each other, so that no row of a softmax is all masked.
        owners = np.full(self._slot_count, -1, np.int32)
        owners[self._key_slots] = self._owners
        pieces = [piece for piece in np.split(owners, [self._long_slots]) if len(piece)]
        bins = [piece.reshape(shape) for piece, shape in zip(pieces, self._groups, strict=True)]
        return [one[:, :, None] == one[:, None, :] for one in bins]

    def _biases(self, allowed: list[np.ndarray[Any, Any]]) -> list[Tensor]:
        return [self._tensor((one - np.float32(1)) * np.float32(1e30)) for one in allowed]

    @cached_property
    def full_biases(self) -> list[Tensor]:
        """For each group, [bins, width, width]: 0 within a sequence and hugely negative across."""
        return self._biases(self._together)

    @cached_property
    def causal_biases(self) -> list[Tensor]:
        return self._biases([one & np.tri(one.shape[1], dtype=bool) for one in self._together])

    def log_partition(self, queries: Tensor, keys: Tensor, bias: np.ndarray[Any, Any]) -> Tensor:
        """log Σ exp(q·k + bias) for each query row, over the keys of its own sequence."""
        slotted = np.zeros(self._slot_count, np.float32)
        slotted[self._key_slots] = bias
        biases = self._tensor(slotted).split([bins * width for bins, width in self._groups])
        packed = self.pack(queries, 1, 1, queries=True), self.pack(keys, 1, 1)
        sums = []
        with torch.autocast(queries.device.type, enabled=False):
            for (query,), (key,), own, mask in zip(*packed, biases, self.full_biases, strict=True):
                logits = torch.bmm(query, key.mT) + mask + own.view(len(key), 1, -1)
                sums.append(logits.amax(2, True) - logits.log_softmax(2).amax(2, True))
        return self.unpack(sums, len(queries), 1)[:, 0]
