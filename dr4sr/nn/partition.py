"""The log of a softmax's normaliser over dot products, without a backward pass over the logits."""

from typing import Any

import torch
from torch import Tensor

from dr4sr.nn.rounding import round_rows

Cells = tuple[Tensor, Tensor]
EXCLUDED = -1e30
_LEAST_SHARE = 1e-20


def _logits(queries: Tensor, vectors: Tensor, bias: Tensor, excluded: Cells) -> Tensor:
    logits = torch.addmm(bias, queries, vectors.T)
    return logits.index_put_(excluded, logits.new_full((), EXCLUDED))


class _LogPartition(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, vectors: Tensor, bias: Tensor, excluded: Cells
    ) -> Tensor:
        logits = _logits(queries, vectors, bias, excluded)
        shares = logits.softmax(1, dtype=logits.dtype)
        ctx.save_for_backward(queries, vectors, bias, shares)
        ctx.excluded = excluded
        if not logits.is_cpu:  # The shortcut below reads a value, which would make a GPU wait.
            return logits.to(queries.dtype).logsumexp(1)
        # Any share is exp(its logit) / Z, and torch's softmax is far faster than its logsumexp.
        first = shares[:, 0].to(queries.dtype)
        result = logits[:, 0] - first.log()
        lost = (first < _LEAST_SHARE).nonzero()[:, 0]
        return result.index_copy_(0, lost, logits[lost].to(queries.dtype).logsumexp(1))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        queries, vectors, bias, shares = ctx.saved_tensors
        if torch.is_grad_enabled():  # A second derivative needs the shares' own graph.
            shares = _logits(queries, vectors, bias, ctx.excluded).softmax(1)
        gradient = gradient[:, None]
        for_queries = gradient * (shares @ vectors.to(shares.dtype))
        for_vectors = shares.T @ (gradient * queries).to(shares.dtype)
        return for_queries, for_vectors.to(vectors.dtype), None, None


def log_partition(queries: Tensor, vectors: Tensor, bias: Tensor, excluded: Cells) -> Tensor:
    """log Σ_j exp(q·v_j + bias_j) for each query, without the `excluded` (query, j) cells."""
    queries = queries.to(vectors.dtype)
    return _LogPartition.apply(round_rows(queries), vectors, bias, excluded)[: len(queries)]
