"""Pairs as a sparse matrix, with no padding. It suits sequences that are short or uneven.

Attention is two sparse products: `dots` scores the pairs, and `sums` pools the values. Each one's
derivatives are made of the same two, so both can be differentiated any number of times.
"""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.batch import to_device
from dr4sr.data.sequences import Ints, offsets_of
from dr4sr.nn.sparse import multiply

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta", module=__name__)


class SparsePairs:
    """Query `i` is paired with the `counts[i]` keys from `starts[i]`, once for each head.

    Scores are one flat vector. A gradient needs `starts` and `starts + counts` never to fall.
    """

    def __init__(self, starts: Ints, counts: Ints, heads: int, device: torch.device) -> None:
        self.starts, self.counts, self.heads, self.device = starts, counts, heads, device
        self._transposed: tuple[SparsePairs, Tensor] | None = None
        # The sparse matrix has a row for each head of each query, and such a column for each key.
        self._sizes = np.repeat(counts, heads)
        self._offsets = offsets_of(self._sizes)
        first = (starts[:, None] * heads + np.arange(heads)).ravel() - self._offsets[:-1] * heads
        self._columns = np.repeat(first, self._sizes) + np.arange(0, len(self) * heads, heads)
        rows = np.repeat(np.arange(len(self._sizes)), self._sizes)
        self.offsets, self.rows, self.columns = to_device(
            [self._offsets, rows, self._columns], device
        )

    def __len__(self) -> int:
        return int(self._offsets[-1])

    def by_lag(self, table: Tensor) -> Tensor:
        return table.index_select(0, (self.rows - self.columns) // self.heads)

    def masked(self, weights: Tensor) -> Tensor:
        return weights

    def dots(self, queries: Tensor, keys: Tensor) -> Tensor:
        return _Dots.apply(self._by_head(queries), self._by_head(keys), self)

    def sums(self, weights: Tensor, values: Tensor) -> Tensor:
        values = self._by_head(values)
        return _Sums.apply(weights.to(values.dtype), values, self).view(len(self.starts), -1)

    def softmax(self, scores: Tensor) -> Tensor:
        terms, totals, _ = self._exponentials(scores)
        return terms / totals.index_select(0, self.rows)

    def logsumexp(self, scores: Tensor) -> Tensor:
        _, totals, peaks = self._exponentials(scores)
        # A spare row has no pair. A clamp at 1 would cut the gradient of a total that is exactly 1.
        return totals.masked_fill(totals == 0, 1).log() + peaks

    def _exponentials(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        peaks = scores.new_full(self._sizes.shape, -torch.inf)
        peaks = peaks.scatter_reduce(0, self.rows, scores.detach(), "amax")
        # Clamped, because exp is many times slower where it underflows.
        terms = (scores - peaks.index_select(0, self.rows)).clamp(min=-80).exp()
        return terms, torch.zeros_like(peaks).scatter_add(0, self.rows, terms), peaks

    def _by_head(self, x: Tensor) -> Tensor:
        """The sparse products have no half precision."""
        dtype = torch.promote_types(x.dtype, torch.float32)
        return x.to(dtype).reshape(-1, x.shape[-1] // self.heads).contiguous()

    def sums_by_key(self, weights: Tensor, x: Tensor, keys: Tensor) -> Tensor:
        """For each row of `keys`, the weighted sum of its queries' rows of `x`."""
        self._transposed = self._transposed or self._transpose(len(keys) // self.heads)
        other, places = self._transposed
        return _Sums.apply(weights.index_select(0, places), x, other)

    def _transpose(self, key_count: int) -> tuple[SparsePairs, Tensor]:
        """Each key with its queries, and the place here of each of those pairs."""
        keys = np.arange(key_count)
        starts = np.searchsorted(self.starts + self.counts, keys, "right")
        counts = np.searchsorted(self.starts, keys, "right") - starts
        other = SparsePairs(starts, counts, self.heads, self.device)
        origins = self._offsets[:-1] - np.repeat(self.starts, self.heads)
        places = origins.take(other._columns) + np.repeat(keys, counts * self.heads)
        return other, to_device([places], self.device)[0]


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor, pairs: SparsePairs) -> Tensor:
        ctx.save_for_backward(x, y)
        ctx.pairs = pairs
        if not x.is_cpu:
            return (x.index_select(0, pairs.rows) * y.index_select(0, pairs.columns)).sum(1)
        shape, zeros = (len(x), len(y)), x.new_zeros(len(pairs))
        pattern = torch.sparse_csr_tensor(
            pairs.offsets, pairs.columns, zeros, shape, check_invariants=False
        )
        return torch.sparse.sampled_addmm(pattern, x, y.T, beta=0, out=pattern).values()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, y), pairs = ctx.saved_tensors, ctx.pairs
        return _Sums.apply(gradient.contiguous(), y, pairs), pairs.sums_by_key(gradient, x, y), None


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, y: Tensor, pairs: SparsePairs) -> Tensor:
        ctx.save_for_backward(weights, y)
        ctx.pairs = pairs
        return multiply((pairs.offsets, pairs.columns, weights.detach()), y.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (weights, y), pairs, gradient = ctx.saved_tensors, ctx.pairs, gradient.contiguous()
        for_weights = _Dots.apply(gradient, y, pairs) if ctx.needs_input_grad[0] else None
        return for_weights, pairs.sums_by_key(weights, gradient, y), None
