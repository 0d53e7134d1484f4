"""What the evaluator and the recommender ask of a model, a baseline or a blend."""

from typing import Protocol

import torch
from torch import Tensor

from dr4sr.data.sequences import Ints, Sequences


class Scorer(Protocol):
    item_count: int

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        """One query row per whole, non-empty history. `users` is None for unknown users."""

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        """A new [queries, items] tensor of scores, over the whole catalogue by default."""


def masked_scores(scorer: Scorer, queries: Tensor, hidden: Sequences | None) -> Tensor:
    """Scores over the catalogue, with -inf at each query's `hidden` items."""
    scores = scorer.score(queries)
    if hidden is not None:
        scores[torch.from_numpy(hidden.owners), torch.from_numpy(hidden.items)] = -torch.inf
    return scores


def rows_per_block(item_count: int, on_cpu: bool = True) -> int:
    """How many queries to score at once. On a CPU, a block of scores stays in its cache."""
    if not on_cpu:
        return max((1 << 27) // item_count, 32)
    return min(max((1 << 21) // item_count, 32), 1024)
