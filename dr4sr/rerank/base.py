"""What every re-ranker shares: input checks, the strength and the meaning of -inf."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from dr4sr.config.diversity import RerankConfig
from dr4sr.dpp.greedy import by_relevance
from dr4sr.errors import UserError


class Ranked(NamedTuple):
    """Lists [users, k] with the scores that came in. A short one ends in item -1, score -inf."""

    items: Tensor
    scores: Tensor


@dataclass(frozen=True, eq=False)
class Reranker(ABC):
    """Candidates and scores in, ordered lists out. `features` holds one unit row per item."""

    features: Tensor
    config: RerankConfig = field(default_factory=RerankConfig)
    # About what costs 2% of NDCG@10 on the validation users of Beauty and Toys.
    usual_strength: ClassVar[float] = 0.4

    @property
    def strength(self) -> float:
        return self.usual_strength if self.config.strength is None else self.config.strength

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise UserError(f"The strength must be from 0 to 1, not {self.strength}.")
        if self.config.window is not None and self.config.window < 1:
            raise UserError(f"The window must be at least 1, not {self.config.window}.")

    @torch.no_grad()
    def __call__(self, candidates: Tensor, scores: Tensor, k: int) -> Ranked:
        """Pick k of each user's distinct `candidates` [users, n], in any order.

        A score of -inf marks a slot as unavailable, whatever item it names.
        """
        candidates, scores = candidates.to(self.features.device), scores.to(self.features.device)
        if scores.ndim != 2 or scores.shape != candidates.shape:
            raise UserError(
                "Candidates and scores must both have the shape [users, candidates], "
                f"not {list(candidates.shape)} and {list(scores.shape)}."
            )
        if k < 1:
            raise UserError(f"A list must have at least 1 item, not {k}.")
        if not scores.is_floating_point():
            scores = scores.double()
        if scores.numel() == 0:
            shape = (len(scores), k)
            return Ranked(candidates.new_full(shape, -1), scores.new_full(shape, -math.inf))
        if not scores.max() < math.inf:
            raise UserError("A score is NaN or +inf. Use -inf for an unavailable candidate.")
        if scores.min() == -math.inf:
            candidates = candidates.where(scores > -math.inf, 0)
        if candidates.min() < 0 or candidates.max() >= len(self.features):
            raise UserError(f"A candidate is not one of the {len(self.features):,} known items.")
        length = min(k, scores.shape[1])
        if self.strength == 0:
            positions = by_relevance(scores, length)
        else:
            positions = self.order(candidates, standardise(scores).to(self.features.dtype), length)
        positions = pad(positions, (0, k - length), value=-1)
        found, index = positions >= 0, positions.clamp(min=0)
        items = candidates.gather(1, index).where(found, -1)
        scores = scores.gather(1, index).where(found, -math.inf)
        if self.config.sort and self.config.window is None:
            scores, order = scores.sort(dim=1, descending=True, stable=True)
            items = items.gather(1, order)
        return Ranked(items, scores)

    @abstractmethod
    def order(self, candidates: Tensor, relevance: Tensor, k: int) -> Tensor:
        """Positions [users, k] among the candidates, or -1, given standardised scores."""


def standardise(scores: Tensor) -> Tensor:
    """Each user's scores with mean 0 and variance 1, to make strengths comparable."""
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    # Measuring from the top keeps small differences between large scores exact.
    gaps = scores - scores.amax(1, keepdim=True)
    missing = None if scores.min() > -math.inf else scores == -math.inf
    count: Tensor | int = scores.shape[1]
    if missing is not None:
        gaps.masked_fill_(missing, 0)
        count = (~missing).sum(1, keepdim=True).clamp(min=1)
    # With a range of 1, no square overflows or vanishes.
    gaps /= gaps.amin(1, keepdim=True).neg().clamp(min=torch.finfo(gaps.dtype).tiny)
    mean = gaps.sum(1, keepdim=True) / count
    variance = torch.linalg.vector_norm(gaps, dim=1, keepdim=True).square() / count - mean.square()
    gaps.sub_(mean).mul_(variance.clamp(min=1e-12).rsqrt())
    return gaps if missing is None else gaps.masked_fill_(missing, -math.inf)


def best_available(gains: Tensor, relevance: Tensor) -> Tensor:
    """Each user's position [users] with the highest gain among finite relevance, or -1."""
    best, position = gains.where(relevance > -math.inf, -math.inf).max(1)
    return position.where(best > -math.inf, -1)
