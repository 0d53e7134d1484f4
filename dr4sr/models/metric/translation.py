"""The similarity of TransCF (Park et al., 2018): −‖u + a⊙b − v‖²."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor, nn

from dr4sr.config.bounds import NonNegative, Positive
from dr4sr.data.sequences import Sequences
from dr4sr.models.metric.distance import Distance, clip
from dr4sr.nn.evaluation_cache import EvaluationCache
from dr4sr.nn.sparse import Rows, multiply, rows_of


class _SparseMatmul(torch.autograd.Function):
    """A fixed sparse matrix times x. Each derivative is a product with the transpose."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Rows, transposed: Rows) -> Tensor:
        ctx.arguments = transposed, matrix
        return multiply(matrix, x.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _SparseMatmul.apply(gradient, *ctx.arguments), None, None


class NeighbourMeans(nn.Module):
    """For each row of a matrix, the mean of the vectors at its non-zero columns, or 0."""

    def __init__(self, adjacency: csr_array) -> None:
        super().__init__()
        adjacency = csr_array(adjacency > 0, dtype=np.float32)
        normalised = csr_array(diags_array(1 / np.maximum(adjacency.sum(1), 1)) @ adjacency)
        for number, part in enumerate((*rows_of(normalised), *rows_of(csr_array(normalised.T)))):
            self.register_buffer(f"part{number}", part, persistent=False)

    def forward(self, vectors: Tensor) -> Tensor:
        parts = tuple(self.buffers())
        return _SparseMatmul.apply(vectors, parts[:3], parts[3:])


class Translated(Distance):
    """a is the mean of the user's items, and b the mean of the item's users.

    A query is u followed by a, and an item is v followed by b.
    """

    metric = None
    lazy_updates = False

    def __init__(
        self,
        item_count: int,
        histories: Sequences,
        pull: NonNegative = 0.01,
        neighbourhood: NonNegative = 0.01,
        radius: Positive = 1.0,
    ) -> None:
        super().__init__(radius)
        self.pull, self.neighbourhood = pull, neighbourhood
        cells = np.ones(len(histories.items)), (histories.owners, histories.items)
        adjacency = csr_array(cells, (len(histories), item_count))
        self.of_users = NeighbourMeans(adjacency)
        self.of_items = NeighbourMeans(csr_array(adjacency.T))
        self.joined = EvaluationCache()

    def queries(self, states: Tensor, history_means: Callable[[], Tensor]) -> Tensor:
        return torch.cat([clip(states, self.radius), history_means()], 1)

    def items(self, vectors: Tensor, users: Tensor | None) -> Tensor:
        """Where users have no vectors, each is the mean of its items."""

        def join() -> Tensor:
            means = self.of_items(self.of_users(vectors) if users is None else users)
            return torch.cat([vectors, means], 1)

        return self.joined(join, vectors.device)

    def pairs(self, queries: Tensor, vectors: Tensor) -> Tensor:
        (u, a), (v, b) = queries.chunk(2, -1), vectors.chunk(2, -1)
        return super().pairs(torch.addcmul(u, a, b), v)

    def table(self, queries: Tensor, vectors: Tensor) -> Tensor:
        """The square expands into one dot product of four times the width."""
        (u, a), (v, b) = queries.chunk(2, -1), vectors.chunk(2, -1)
        left = torch.cat([2 * u, -2 * u * a, 2 * a, -a * a], 1)
        right = torch.cat([vectors, b * v, b * b], 1)
        partial = torch.addmm(-v.square().sum(1), left, right.T)
        return partial.sub_(u.square().sum(1, keepdim=True))

    def penalty(self, positives: Callable[[], tuple[Tensor, Tensor]]) -> Tensor:
        queries, vectors = positives()
        (u, a), (v, b) = queries.chunk(2, -1), vectors.chunk(2, -1)
        gaps = (u - a).square().sum(1) + (v - b).square().sum(1)
        return (self.neighbourhood * gaps - self.pull * self.pairs(queries, vectors)).mean()
