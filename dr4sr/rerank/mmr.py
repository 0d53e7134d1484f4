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

    def redundancy(self, cosines: Tensor) -> Tensor:
        """Each candidate's similarity to the list, from its cosines [users, picks, n]."""
        return cosines.mean(1)

    def order(self, candidates: Tensor, relevance: Tensor, k: int) -> Tensor:
        strength, memory = self.strength, (self.config.window or k) - 1
        lists = candidates.new_empty(len(candidates), k)
        all_users = torch.arange(len(candidates), device=candidates.device)
        for users in user_groups(all_users, candidates.shape[1] * self.features.shape[1]):
            vectors = torch.embedding(self.features, candidates[users])
            rows = cosine_rows(vectors, Linear(jitter=0), k)
            remaining = relevance[users]
            cosines = remaining.new_empty(len(users), k, remaining.shape[1])
            for step in range(k):
                gains = remaining
                if step and memory:
                    redundancy = self.redundancy(cosines[:, max(0, step - memory) : step])
                    gains = (1 - strength) * remaining - strength * redundancy
                lists[users, step] = pick = best_available(gains, remaining)
                pick = pick.clamp(min=0)
                remaining.scatter_(1, pick[:, None], -math.inf)
                cosines[:, step] = rows(pick)
        return lists


class MaxMmr(Mmr):
    """The classic form, which subtracts the largest similarity to an item picked."""

    usual_strength = 0.65

    def redundancy(self, cosines: Tensor) -> Tensor:
        return cosines.amax(1)
