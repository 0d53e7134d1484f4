"""The similarity of LRML (Tay et al., 2018) and MRMN (Zhou et al., 2019): −‖u + r − v‖."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from dr4sr.config.bounds import Count, Positive
from dr4sr.models.metric.distance import Distance, clip, squared_distances

# A tile of the table has this many queries, and this many attention weights in all.
_TILE_QUERIES, _TILE_WEIGHTS = 32, 1 << 18
# The square root has no derivative at 0.
_MIN_SQUARED_DISTANCE = 1e-8


class Relational(Distance):
    """r = softmax((u⊙v)K)·M. Each event type has its own keys K, and all share M.

    A query is u followed by its type, one-hot. `margins` has a factor for each type, and
    recommendations are for the `ranked` type. The distance is `squared` or not.
    """

    metric = None
    costly = True
    factors: Tensor

    def __init__(
        self,
        width: int,
        memories: Count = 20,
        radius: Positive = 1.0,
        squared: bool = True,
        margins: Sequence[float] = (1.0,),
        ranked: int = 0,
    ) -> None:
        super().__init__(radius)
        self.width, self.squared, self.ranked = width, squared, ranked
        # u⊙v is tiny inside the ball, so small keys would leave the attention uniform.
        self.keys = nn.Parameter(torch.randn(len(margins), memories, width))
        self.memory = nn.Parameter(0.02 * torch.randn(memories, width))
        self.register_buffer("factors", torch.tensor(margins), persistent=False)

    def queries(self, states: Tensor, history_means: Callable[[], Tensor]) -> Tensor:
        types = torch.full((len(states),), self.ranked, device=states.device)
        return self.typed_queries(states, types)

    def typed_queries(self, states: Tensor, types: Tensor) -> Tensor:
        return torch.cat([clip(states, self.radius), F.one_hot(types, len(self.keys))], 1)

    def margins(self, queries: Tensor) -> Tensor:
        return (queries[..., self.width :] * self.factors).sum(-1)

    def pairs(self, queries: Tensor, vectors: Tensor) -> Tensor:
        users, types = queries[..., : self.width], queries[..., self.width :, None]
        logits = F.linear(users * vectors, self.keys.flatten(0, 1))
        logits = (logits.unflatten(-1, self.keys.shape[:2]) * types).sum(-2)
        relations = logits.softmax(-1) @ self.memory
        return self._scores((users + relations - vectors).square().sum(-1))

    def table(self, queries: Tensor, vectors: Tensor) -> Tensor:
        """In tiles, since a pair has an attention weight for each memory."""
        tile: Callable[..., Tensor] = self._tile
        if torch.is_grad_enabled():
            tile = partial(checkpoint, self._tile, use_reentrant=False)
        size = max(_TILE_WEIGHTS // len(self.memory) // max(min(len(queries), _TILE_QUERIES), 1), 1)
        columns = [
            torch.cat([tile(block, items, memory_dots) for block in queries.split(_TILE_QUERIES)])
            for items, memory_dots in zip(
                vectors.split(size), (2 * self.memory @ vectors.T).split(size, 1), strict=True
            )
        ]
        return torch.cat(columns, 1)

    def _tile(self, queries: Tensor, vectors: Tensor, memory_dots: Tensor) -> Tensor:
        """With attention a, ‖u + r − v‖² is ‖u − v‖² + a·(MMᵀa + 2Mu − 2Mv), so r is not formed."""
        users, types = queries[:, : self.width], queries[:, self.width :]
        keyed = torch.einsum("qk,knd->nqd", types, self.keys) * users
        attention = (keyed @ vectors.T).softmax(0)
        terms = ((self.memory @ self.memory.T) @ attention.flatten(1)).view_as(attention)
        terms = terms.add_((2 * self.memory @ users.T)[:, :, None]).sub_(memory_dots[:, None])
        return self._scores(squared_distances(users, vectors) + (attention * terms).sum(0))

    def _scores(self, squares: Tensor) -> Tensor:
        return -(squares if self.squared else squares.clamp(min=_MIN_SQUARED_DISTANCE).sqrt())
