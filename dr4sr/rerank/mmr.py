"""Maximal marginal relevance, in both of its forms."""

import math

import torch
from torch import Tensor

from dr4sr.dpp.greedy import user_groups
from dr4sr.dpp.kernels import Linear
from dr4sr.dpp.shortlist import cosine_rows
from dr4sr.rerank.base import Reranker, best_available


class Mmr(Reranker):
    """Pick by (1 − strength)·relevance + strength·(mean distance to the items picked)."""

    usual_strength = 0.75

    def likeness(self, cosines: Tensor) -> Tensor:
        """One figure per candidate from its cosines [users, picks, n] with the picks."""
        return cosines.mean(1)

    def order(self, candidates: Tensor, relevance: Tensor, k: int) -> Tensor:
        strength, memory = self.strength, (self.config.window or k) - 1
        lists = candidates.new_empty(len(candidates), k)
        everyone = torch.arange(len(candidates), device=candidates.device)
        for users in user_groups(everyone, candidates.shape[1] * self.features.shape[1]):
            vectors = torch.embedding(self.features, candidates[users])
            rows = cosine_rows(vectors, Linear(jitter=0), k)
            left = relevance[users]
            cosines = left.new_empty(len(users), k, left.shape[1])
            for step in range(k):
                gains = left
                if step and memory:
                    likeness = self.likeness(cosines[:, max(0, step - memory) : step])
                    gains = (1 - strength) * left - strength * likeness
                lists[users, step] = pick = best_available(gains, left)
                pick = pick.clamp(min=0)
                left.scatter_(1, pick[:, None], -math.inf)
                cosines[:, step] = rows(pick)
        return lists


class MaxMmr(Mmr):
    """The classic form, which subtracts the largest similarity to an item picked."""

    usual_strength = 0.65

    def likeness(self, cosines: Tensor) -> Tensor:
        return cosines.amax(1)
