"""How a query scores an item. Higher is better."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from dr4sr.nn.partition import EXCLUDED, Cells, log_partition


class Similarity(nn.Module):
    # `dot` or `distance`, if a nearest-neighbour index can find the best items.
    metric: str | None = None
    # Embeddings are kept within this distance of the origin.
    radius: float | None = None
    # False if `items` reads every embedding, so that their gradient is never sparse.
    lazy_updates = True
    # True if a pair costs many dot products.
    costly = False

    def queries(self, states: Tensor, history_means: Callable[[], Tensor]) -> Tensor:
        """What `pairs` and `table` take for an encoder's states."""
        return states

    def items(self, vectors: Tensor, users: Tensor | None) -> Tensor:
        """What they take for all items. Each row starts with the item's own vector."""
        return vectors

    def margins(self, queries: Tensor) -> Tensor | float:
        """Each query's factor of the hinge loss's margin."""
        return 1.0

    def penalty(self, positives: Callable[[], tuple[Tensor, Tensor]]) -> Tensor | float:
        """A term of its own, on the examples' queries and targets."""
        return 0.0

    def pairs(self, queries: Tensor, vectors: Tensor) -> Tensor:
        """[..., d] with [..., d], which broadcast, to [...]."""
        raise NotImplementedError

    def table(self, queries: Tensor, vectors: Tensor) -> Tensor:
        """Every query [n, d] with every item [m, d], to [n, m]."""
        raise NotImplementedError

    def closeness(self, points: Tensor, item: int) -> Tensor:
        """How near each item's own vector [m, d] lies to that of `item`."""
        return cosine_similarity(points, points[item])

    def log_partition(
        self, queries: Tensor, vectors: Tensor, bias: Tensor, excluded: Cells
    ) -> Tensor:
        """The log-sum-exp of each row of `table + bias`, without the `excluded` cells."""
        logits = self.table(queries, vectors) + bias
        return logits.index_put(excluded, logits.new_full((), EXCLUDED)).logsumexp(1)


class Dot(Similarity):
    metric = "dot"

    def pairs(self, queries: Tensor, vectors: Tensor) -> Tensor:
        return (queries * vectors).sum(-1)

    def table(self, queries: Tensor, vectors: Tensor) -> Tensor:
        return torch.mm(queries, vectors.T)

    def log_partition(
        self, queries: Tensor, vectors: Tensor, bias: Tensor, excluded: Cells
    ) -> Tensor:
        return log_partition(queries, vectors, bias, excluded)
