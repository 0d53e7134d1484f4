"""Simulated users, built from training sequences and frozen item vectors.

A user's hidden taste is the mean direction of the items in their sequence. An item's utility is
δ·(its cosine with that taste) + (1 − δ)·(its mean distance from what the user has accepted), with
δ drawn for each user. It is accepted with a probability that is logistic around a threshold.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn.functional import normalize

from dr4sr.config.diversity import RerankConfig, SimulateConfig
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.rerank.dpp import Dpp
from dr4sr.rerank.features import item_features

# δ is uniform from here to 1.
_MIN_TASTE_WEIGHT = 0.6
# Of the logistic, in standard deviations of a user's utility over the catalogue.
_TEMPERATURE = 0.25


class Agent(Protocol):
    def start(self, liked: Tensor) -> None:
        """Meet new users, with some items [users, recent] that each liked, padded with -1."""

    def recommend(self, available: Tensor) -> Tensor:
        """Slates [users, slate] from the items marked in `available` [users, items]."""

    def observe(self, slates: Tensor, accepted: Tensor) -> None:
        """Learn which items of the slates were accepted."""


@dataclass(frozen=True, eq=False)
class Simulator:
    """Items are numbered by popularity here, and `features` has only the simulated catalogue."""

    features: Tensor
    tastes: Tensor
    # The first items of each sequence. They are all that an agent is told.
    known: Tensor
    weights: Tensor
    config: SimulateConfig

    @classmethod
    def from_sequences(
        cls, train: Sequences, embeddings: Tensor, config: SimulateConfig, generator: Generator
    ) -> Simulator:
        counts = np.bincount(train.items, minlength=len(embeddings))
        popular = np.argsort(-counts, kind="stable")[: config.items]
        check_catalogue(len(embeddings), config)
        features = item_features(embeddings.cpu()[popular.tolist()])
        new_ids = np.full(len(embeddings), -1)
        new_ids[popular] = np.arange(len(popular))
        liked = Sequences(new_ids[train.items], train.offsets)
        liked = liked.keep(liked.items >= 0)
        liked = liked.take(liked.lengths >= 2)
        if len(liked) < 2:
            raise UserError("The simulator needs two users with two popular training items each.")

        tastes = torch.nn.functional.embedding_bag(
            torch.from_numpy(liked.items), features, torch.from_numpy(liked.offsets[:-1])
        )
        # At least half of a sequence stays hidden, so that there is something to find out.
        known_items = liked.keep(
            liked.positions < (liked.lengths // 2).clip(max=config.recent)[liked.owners]
        )
        known = np.full((len(known_items), config.recent), -1)
        known[known_items.owners, config.recent - 1 - known_items.remaining] = known_items.items
        weights = torch.empty(len(liked), 1).uniform_(_MIN_TASTE_WEIGHT, 1, generator=generator)
        return cls(features, normalize(tastes), torch.from_numpy(known), weights, config)

    def play(
        self, agent: Agent, users: Tensor, generator: Generator
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each round's slates and which items were accepted. No item is shown twice."""
        known, weights = self.known[users], self.weights[users]
        count = (known >= 0).sum(1, keepdim=True).float()
        total = vectors_of(known, self.features).sum(1)

        def preference() -> Tensor:
            """The vector whose product with an item is its utility, up to a constant."""
            return weights * self.tastes[users] - (1 - weights) * total / count

        utility = preference() @ self.features.T
        liked_count = max(1, round(self.config.liked_share * len(self.features)))
        threshold = utility.topk(liked_count).values[:, -1]
        temperature = _TEMPERATURE * utility.std(1).clamp(min=1e-6)
        available = torch.ones_like(utility, dtype=torch.bool)
        available.scatter_(1, known.where(known >= 0, known[:, -1:]), False)

        agent.start(known)
        for _ in range(self.config.rounds):
            slates = agent.recommend(available)
            available = available.scatter(1, slates, False)
            accepted = torch.zeros_like(slates, dtype=torch.bool)
            for position, vectors in enumerate(self.features[slates].unbind(1)):
                logits = ((preference() * vectors).sum(1) - threshold) / temperature
                accepted[:, position] = (
                    torch.rand(len(users), generator=generator) < logits.sigmoid()
                )
                total += vectors * accepted[:, position, None]
                count += accepted[:, position, None]
            agent.observe(slates, accepted)
            yield slates, accepted


def check_catalogue(item_count: int, config: SimulateConfig) -> None:
    size, needed = min(item_count, config.items), config.rounds * config.slate + config.recent
    if size < needed:
        raise UserError(
            f"{config.rounds} rounds of {config.slate} need a catalogue of {needed} items, and "
            f"this one has {size}. Lower simulate.rounds or simulate.slate."
        )


def vectors_of(items: Tensor, features: Tensor) -> Tensor:
    """The items' features, and zeros for -1."""
    return features[items] * (items >= 0)[..., None]


def diverse_slates(
    scores: Tensor, available: Tensor, features: Tensor, config: SimulateConfig
) -> Tensor:
    """Greedy MAP over each user's best available items."""
    count = min(max(config.candidates, config.slate), len(features))
    best, candidates = scores.where(available, -torch.inf).topk(count, sorted=False)
    reranker = Dpp(features, RerankConfig(strength=config.strength))
    return reranker(candidates, best, config.slate).items
