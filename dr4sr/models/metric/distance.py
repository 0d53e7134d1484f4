"""CML's similarity (Hsieh et al., 2017): minus the squared distance, inside a ball."""

from collections.abc import Callable

import torch
from torch import Tensor

from dr4sr.config.bounds import Positive
from dr4sr.models.similarity import Similarity


def clip(vectors: Tensor, radius: float) -> Tensor:
    """Each vector's nearest point in the ball."""
    squares = vectors.square().sum(-1, keepdim=True)
    return vectors * (radius * squares.clamp(min=radius**2).rsqrt())


def squared_distances(queries: Tensor, vectors: Tensor) -> Tensor:
    """[n, d] with [m, d], to [n, m]. By one matrix product, with no square root."""
    partial = torch.addmm(vectors.square().sum(1), queries, vectors.T, alpha=-2)
    return partial.add_(queries.square().sum(1, keepdim=True))


class Distance(Similarity):
    metric: str | None = "distance"
    radius: float

    def __init__(self, radius: Positive = 1.0) -> None:
        super().__init__()
        self.radius = radius

    def queries(self, states: Tensor, history_means: Callable[[], Tensor]) -> Tensor:
        return clip(states, self.radius)

    def pairs(self, queries: Tensor, vectors: Tensor) -> Tensor:
        return -(queries - vectors).square().sum(-1)

    def table(self, queries: Tensor, vectors: Tensor) -> Tensor:
        return squared_distances(queries, vectors).neg_()

    def closeness(self, points: Tensor, item: int) -> Tensor:
        return -(points - points[item]).square().sum(1)
