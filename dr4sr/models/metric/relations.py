"""The similarity of LRML (Tay et al., 2018) and MRMN (Zhou et al., 2019): −‖u + r − v‖²."""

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


class Relational(Distance):
    """r = softmax((u⊙v)K)·M. Each kind of feedback has its own keys K, and all share M.

    A query is u followed by its kind, one-hot. `margins` has a factor for each kind, and the
    `ranked` kind is the one that recommendations are for.
    """

    metric = None
    costly = True
    factors: Tensor

    def __init__(
        self,
        width: int,
        memories: Count = 20,
        radius: Positive = 1.0,
        margins: Sequence[float] = (1.0,),
        ranked: int = 0,
    ) -> None:
        super().__init__(radius)
        self.width, self.ranked = width, ranked
        # u⊙v is tiny inside the ball, so small keys would leave the attention uniform.
        self.keys = nn.Parameter(torch.randn(len(margins), memories, width))
        self.memory = nn.Parameter(0.02 * torch.randn(memories, width))
        self.register_buffer("factors", torch.tensor(margins), persistent=False)

    def queries(self, states: Tensor, history_means: Callable[[], Tensor]) -> Tensor:
        return self.of_kinds(states, torch.full((len(states),), self.ranked, device=states.device))

    def of_kinds(self, states: Tensor, kinds: Tensor) -> Tensor:
        return torch.cat([clip(states, self.radius), F.one_hot(kinds, len(self.keys))], 1)

    def margins(self, queries: Tensor) -> Tensor:
        return (queries[..., self.width :] * self.factors).sum(-1)

    def pairs(self, queries: Tensor, vectors: Tensor) -> Tensor:
        users, kinds = queries[..., : self.width], queries[..., self.width :, None]
        logits = F.linear(users * vectors, self.keys.flatten(0, 1))
        logits = (logits.unflatten(-1, self.keys.shape[:2]) * kinds).sum(-2)
        return super().pairs(users + logits.softmax(-1) @ self.memory, vectors)

    def table(self, queries: Tensor, vectors: Tensor) -> Tensor:
        """In tiles, since a pair has an attention weight for each memory."""
        tile: Callable[..., Tensor] = self._tile
        if torch.is_grad_enabled():
            tile = partial(checkpoint, self._tile, use_reentrant=False)
        size = max(_TILE_WEIGHTS // len(self.memory) // max(min(len(queries), _TILE_QUERIES), 1), 1)
        columns = [
            torch.cat([tile(some, items, recalled) for some in queries.split(_TILE_QUERIES)])
            for items, recalled in zip(
                vectors.split(size), (2 * self.memory @ vectors.T).split(size, 1), strict=True
            )
        ]
        return torch.cat(columns, 1)

    def _tile(self, queries: Tensor, vectors: Tensor, recalled: Tensor) -> Tensor:
        """With attention a, ‖u + r − v‖² is ‖u − v‖² + a·(MMᵀa + 2Mu − 2Mv), so r is not formed."""
        users, kinds = queries[:, : self.width], queries[:, self.width :]
        keyed = torch.einsum("qk,knd->nqd", kinds, self.keys) * users
        attention = (keyed @ vectors.T).softmax(0)
        terms = ((self.memory @ self.memory.T) @ attention.flatten(1)).view_as(attention)
        terms = terms.add_((2 * self.memory @ users.T)[:, :, None]).sub_(recalled[:, None])
        return -(squared_distances(users, vectors) + (attention * terms).sum(0))
