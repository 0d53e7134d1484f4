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

from dr4sr.data.batch import to_device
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


class _Side:
    """The slots of the keys, or of the queries, in groups of bins of one width."""

    def __init__(
        self,
        sequences: Sequences,
        starts: Ints,
        groups: list[tuple[int, int]],
        device: torch.device,
    ) -> None:
        self.sequences, self.device = sequences, device
        self.slots = starts[sequences.owners] + sequences.positions
        self.long_slots, self.short_slots = (bins * width for bins, width in groups)
        self.groups = [(bins, width) for bins, width in groups if bins]
        self._moves: dict[tuple[int, int], tuple[Tensor, Tensor]] = {}

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return to_device(array, self.device)

    def _move(self, rows: int, pieces: int) -> tuple[Tensor, Tensor]:
        """Indices between [rows, pieces] and, group after group, [pieces, slots]."""
        if (rows, pieces) not in self._moves:
            assert rows > len(self.slots), "The last row must be a filler."
            long = self.slots < self.long_slots
            first = self.slots + np.where(long, 0, self.long_slots * (pieces - 1))
            size = np.where(long, self.long_slots, self.short_slots)
            places = (first[:, None] + size[:, None] * np.arange(pieces)).ravel()
            pack = np.full((self.long_slots + self.short_slots) * pieces, rows * pieces - 1)
            pack[places] = np.arange(len(places))
            unpack = np.full(rows * pieces, len(pack) - 1)
            unpack[: len(places)] = places
            self._moves[rows, pieces] = (self._tensor(pack), self._tensor(unpack))
        return self._moves[rows, pieces]

    def pack(self, x: Tensor, parts: int, heads: int) -> list[list[Tensor]]:
        """[rows, parts × heads × d] to, for each group and part, [heads × bins, width, d]."""
        flat = x.reshape(len(x) * parts * heads, -1)
        packed = _Move.apply(flat, *self._move(len(x), parts * heads))
        sizes = [heads * bins * width for bins, width in self.groups for _ in range(parts)]
        pieces = iter(packed.split(sizes))
        return [
            [next(pieces).view(heads * bins, width, -1) for _ in range(parts)]
            for bins, width in self.groups
        ]

    def unpack(self, groups: list[Tensor], rows: int, heads: int) -> Tensor:
        """The inverse of `pack`, for one part."""
        pack, unpack = self._move(rows, heads)
        packed = torch.cat([group.flatten(0, 1) for group in groups])
        return _Move.apply(packed, unpack, pack).view(rows, -1)

    def by_bin(self, values: NDArray[Any], empty: float) -> list[Tensor]:
        """A value for each row, as [bins, width] for each group."""
        slots = np.full(self.long_slots + self.short_slots, empty, np.float32)
        slots[self.slots] = values
        pieces = self._tensor(slots).split([bins * width for bins, width in self.groups])
        return [piece.view(shape) for piece, shape in zip(pieces, self.groups, strict=True)]


class Packing:
    """The slots of a batch's rows, which must have been through `round_rows`.

    `queries`, if given, share bins with `sequences`, one for one, and none may be the longer.
    """

    def __init__(
        self, sequences: Sequences, device: torch.device, queries: Sequences | None = None
    ) -> None:
        room = _power_of_two(sequences.lengths)
        long = room > _BIN
        width, long_room = int(room.max()), int(room[long].sum())
        long_bins = -(-long_room // width)
        short = (((int(room.sum()) - long_room) // _ROUND + 1) * _ROUND // _BIN, _BIN)
        order, starts = np.argsort(-room, kind="stable"), np.empty_like(room)
        starts[order] = np.cumsum(room[order]) - room[order]

        def side(rows: Sequences, shrink: int) -> _Side:
            after_long = starts - long_room + long_bins * width // shrink
            groups = [(long_bins, width // shrink), short]
            return _Side(rows, np.where(long, starts // shrink, after_long), groups, device)

        self.keys = self.queries = side(sequences, 1)
        if queries is not None:
            # Short queries need only a part of the slots that their long keys take.
            spare = room[long] // _power_of_two(queries.lengths[long])
            self.queries = side(queries, int(spare.min(initial=width)))

    @cached_property
    def full_biases(self) -> list[Tensor]:
        """For each group, [bins, queries, keys]: 0 within a sequence and hugely negative across."""
        owners = (side.by_bin(side.sequences.owners, -1) for side in (self.queries, self.keys))
        pairs = zip(*owners, strict=True)
        return [(query[:, :, None] - key[:, None]).abs_().mul_(-1e24) for query, key in pairs]

    @cached_property
    def causal_biases(self) -> list[Tensor]:
        return [bias + torch.full_like(bias[0], -1e24).triu_(1) for bias in self.full_biases]

    def log_partition(self, queries: Tensor, keys: Tensor, bias: NDArray[Any]) -> Tensor:
        """log Σ exp(q·k + bias) for each query row, over the keys of its own sequence."""
        packed = self.queries.pack(queries, 1, 1), self.keys.pack(round_rows(keys), 1, 1)
        groups = zip(*packed, self.keys.by_bin(bias, 0), self.full_biases, strict=True)
        sums = []
        with torch.autocast(queries.device.type, enabled=False):
            for (query,), (key,), own, mask in groups:
                logits = torch.bmm(query, key.mT) + mask + own[:, None]
                peak = logits.detach().amax(2, keepdim=True)
                # Clamped, because exp is many times slower where it underflows.
                sums.append((logits - peak).clamp(min=-80).exp().sum(2, keepdim=True).log() + peak)
        return self.queries.unpack(sums, len(queries), 1)[:, 0]


def _power_of_two(lengths: Ints) -> Ints:
    """The least that is not below each length."""
    return 1 << np.frexp(lengths - 1)[1].astype(np.int64)
