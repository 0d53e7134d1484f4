"""The agents that D2RL is judged against."""

import torch
from torch import Tensor

from dr4sr.config.diversity import SimulateConfig
from dr4sr.rerank.interactive.simulator import diverse_slates, vectors_of


class StaticList:
    """Rank once by similarity to the known items, and show that list a page at a time."""

    def __init__(self, features: Tensor, config: SimulateConfig) -> None:
        self.features, self.config = features, config

    def start(self, liked: Tensor) -> None:
        self.scores = vectors_of(liked, self.features).sum(1) @ self.features.T

    def recommend(self, available: Tensor) -> Tensor:
        return self.scores.where(available, -torch.inf).topk(self.config.slate).indices

    def observe(self, slates: Tensor, accepted: Tensor) -> None:
        """Feedback changes nothing."""


class C2ucb:
    """A ridge regression per user (Qin et al., SDM 2014).

    A slate maximises its items' upper confidence bounds plus a log det regulariser.
    """

    def __init__(self, features: Tensor, config: SimulateConfig) -> None:
        self.features, self.config = features, config

    def start(self, liked: Tensor) -> None:
        users, width = len(liked), self.features.shape[1]
        self.covariance = torch.eye(width).repeat(users, 1, 1) / self.config.ridge
        self.variances = torch.full((users, len(self.features)), 1 / self.config.ridge)
        self.accepted_sum = torch.zeros(users, width)
        self.observe(liked, liked >= 0)

    def coefficients(self) -> Tensor:
        """Each user's estimate [users, d], from accepted and refused items alike."""
        return (self.covariance @ self.accepted_sum[:, :, None])[:, :, 0]

    def bounds(self) -> Tensor:
        """Each item's estimated reward plus the bonus for its uncertainty, [users, items]."""
        bonus = self.config.exploration * self.variances.clamp(min=0).sqrt()
        return self.coefficients() @ self.features.T + bonus

    def recommend(self, available: Tensor) -> Tensor:
        return diverse_slates(self.bounds(), available, self.features, self.config)

    def observe(self, slates: Tensor, accepted: Tensor) -> None:
        vectors = vectors_of(slates, self.features)
        self.accepted_sum += (vectors * accepted[:, :, None]).sum(1)
        # A Sherman–Morrison update saves a quadratic form for every item each round.
        for vector in vectors.unbind(1):
            gain = (self.covariance @ vector[:, :, None])[:, :, 0]
            gain /= (1 + (gain * vector).sum(1, keepdim=True)).sqrt()
            self.covariance -= gain[:, :, None] * gain[:, None, :]
            self.variances -= (gain @ self.features.T).square()
