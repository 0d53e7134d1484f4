"""Pairs as [sequences, heads, queries, keys], padded to the longest. It suits long sequences."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.batch import to_device
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.nn.partition import EXCLUDED
from dr4sr.nn.rounding import round_rows

_LENGTH_MULTIPLE = 8


class PaddedPairs:
    def __init__(
        self, owners: Ints, keys: Sequences, heads: int, device: torch.device, causal: bool
    ) -> None:
        self.heads, self.count, self.causal = heads, len(keys), causal
        queries = Sequences.from_lengths(owners, np.bincount(owners, minlength=len(keys)))
        self.shape = _padded_length(queries), _padded_length(keys)
        slots = map(self._slots, (queries, keys), self.shape, strict=True)
        self.query_slots, self.key_slots, self.lengths = to_device([*slots, keys.lengths], device)

    def _slots(self, sequences: Sequences, length: int) -> Ints:
        """The place of each head of each row among [sequences × heads × length]."""
        planes = sequences.owners[:, None] * self.heads + np.arange(self.heads)
        return (planes * length + sequences.positions[:, None]).ravel()

    def _pad(self, x: Tensor, slots: Tensor, length: int) -> Tensor:
        rows = x.reshape(len(x) * self.heads, -1)[: len(slots)]
        padded = rows.new_zeros(self.count * self.heads * length, rows.shape[1])
        return padded.index_copy_(0, slots, rows).view(self.count, self.heads, length, -1)

    def _unpad(self, padded: Tensor) -> Tensor:
        rows = padded.flatten(0, 2).index_select(0, self.query_slots)
        return round_rows(rows.view(-1, self.heads * rows.shape[1]))

    @cached_property
    def _lags(self) -> Tensor:
        queries, keys = (torch.arange(size, device=self.lengths.device) for size in self.shape)
        return queries[:, None] - keys

    @cached_property
    def _absent(self) -> Tensor:
        """The cells that are no pair. Padding is on the right, where a causal mask hides it."""
        if self.causal:
            return self._lags < 0
        keys = torch.arange(self.shape[1], device=self.lengths.device)
        return keys >= self.lengths[:, None, None, None]

    def dots(self, queries: Tensor, keys: Tensor) -> Tensor:
        padded = self._pad(queries, self.query_slots, self.shape[0])
        return padded @ self._pad(keys, self.key_slots, self.shape[1]).mT

    def softmax(self, scores: Tensor) -> Tensor:
        return (scores + self._absent.to(scores.dtype) * EXCLUDED).softmax(3)

    def logsumexp(self, scores: Tensor) -> Tensor:
        totals = scores.masked_fill(self._absent, EXCLUDED).logsumexp(3, keepdim=True)
        return self._unpad(totals).flatten()

    def by_lag(self, table: Tensor) -> Tensor:
        return table[self._lags.clamp(0, len(table) - 1)]

    def masked(self, weights: Tensor) -> Tensor:
        return weights * ~self._absent

    def sums(self, weights: Tensor, values: Tensor) -> Tensor:
        padded = self._pad(values, self.key_slots, self.shape[1])
        return self._unpad(weights.to(values.dtype) @ padded)


def _padded_length(sequences: Sequences) -> int:
    longest = int(sequences.lengths.max())
    return longest if longest == 1 else longest + -longest % _LENGTH_MULTIPLE
