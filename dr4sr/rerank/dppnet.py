"""DPPNet (Mariet et al., NeurIPS 2019): a network that imitates a DPP sampler.

The DPP is the one of `dpp`, with L = (1 + cosine) / 2 over a user's candidates. The network
predicts each candidate's marginal given the picks so far, with no decomposition of L.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import logsigmoid

from dr4sr.config.diversity import DppNetConfig
from dr4sr.config.schedule import Schedule
from dr4sr.dpp.greedy import user_groups
from dr4sr.dpp.kernels import ShiftedCosine, restrict, similarity_matrix
from dr4sr.dpp.likelihood import conditional_marginals
from dr4sr.dpp.sampling import members, sample_k_dpp
from dr4sr.errors import UserError
from dr4sr.rerank.base import Reranker, best_available
from dr4sr.training.task import Task

SCHEDULE = Schedule(learning_rate=1e-2, round_steps=100, max_rounds=4, precision="float32")
# Of the kernel density estimates around each candidate.
_INVERSE_TEMPERATURES = (3.0, 10.0)


class DppNet(nn.Module):
    """Reads only cosines, so one network serves any features and any number of candidates."""

    def __init__(self, config: DppNetConfig) -> None:
        super().__init__()
        self.log_sharpness = nn.Parameter(torch.linspace(0.5, 2.5, config.heads))
        self.read = nn.Sequential(
            nn.Linear(2 * config.heads + len(_INVERSE_TEMPERATURES) + 2, config.hidden),
            nn.ReLU(),
            nn.Linear(config.hidden, 1),
        )

    def static_inputs(self, cosines: Tensor, available: Tensor) -> Tensor:
        """The static inputs [users, inputs, n]: the log of the pool's size and of local density."""
        weights = available.to(cosines.dtype)[:, None]
        size = weights.sum(2, keepdim=True).expand_as(weights)
        densities = [weights @ ((cosines - 1) * beta).exp_() for beta in _INVERSE_TEMPERATURES]
        return torch.cat([size / 100, *densities], 1).clamp(min=1e-2).log()

    def inhibition(self, cosines: Tensor, available: Tensor) -> Tensor:
        """log(1 − softmax) [users, picks, heads, n], from the picks' cosines [users, picks, n]."""
        logits = cosines[:, :, None] * self.log_sharpness.exp()[:, None]
        attention = (logits - 1e4 * ~available[:, None, None]).softmax(-1)
        return torch.log(1 + 1e-4 - attention)

    def forward(self, static: Tensor, inhibition: Tensor, count: Tensor) -> Tensor:
        """Logits [users, n] of the marginals, given the summed inhibition of `count` picks."""
        picked = (count / 10)[:, None, None].expand(-1, 1, inhibition.shape[2])
        # One pick's share of attention spans orders of magnitude, so it is read on both scales.
        magnitude = (1e-2 - inhibition).clamp(min=1e-3).log() / 2 + 1
        inputs = torch.cat([static, 10 * inhibition.clamp(min=-1), magnitude, picked], 1)
        return self.read(inputs.mT)[..., 0]

    @torch.no_grad()
    def pick(
        self,
        vectors: Tensor,
        relevance: Tensor,
        k: int,
        gains: Callable[[Tensor, int], Tensor],
        window: int | None = None,
    ) -> Tensor:
        """Positions [users, k], each with the most `gains(log marginals, step)`."""
        available, remaining = relevance.isfinite(), relevance.clone()
        cosines = vectors @ vectors.mT
        static = self.static_inputs(cosines, available)
        users = torch.arange(len(vectors), device=vectors.device)
        total = cosines.new_zeros(len(vectors), len(self.log_sharpness), vectors.shape[1])
        recent: list[Tensor] = []
        picks = []
        for step in range(k):
            logits = self(static, total, total.new_full((len(vectors),), len(recent)))
            picks.append(best_available(gains(logsigmoid(logits), step), remaining))
            remaining[users, picks[-1].clamp(min=0)] = -math.inf
            recent.append(self.inhibition(cosines[users, picks[-1], None], available)[:, 0])
            total += recent[-1]
            if len(recent) == window:
                total -= recent.pop(0)
        return torch.stack(picks, 1)

    def sample(self, vectors: Tensor, k: int, generator: Generator | None = None) -> Tensor:
        """Draw k of unit `vectors` [users, n, d], one at a time in proportion to the marginals."""

        def gumbel_perturbed(log_marginals: Tensor, step: int) -> Tensor:
            uniform = torch.empty_like(log_marginals).uniform_(1e-20, 1, generator=generator)
            return log_marginals - uniform.log_().neg_().log_()

        return self.pick(vectors, vectors.new_zeros(vectors.shape[:2]), k, gumbel_perturbed)


class DppNetTask(Task[tuple[Tensor, Tensor]]):
    """Fit `network` to exact marginals, along one exact draw from each row of `candidates`.

    -1 marks an empty slot. A row costs an eigendecomposition, so only `config.lists` are used.
    """

    features: Tensor
    candidates: Tensor
    paths: Tensor

    def __init__(self, features: Tensor, candidates: Tensor, config: DppNetConfig) -> None:
        super().__init__()
        candidates = candidates.to(features.device)
        candidates = candidates[(candidates >= 0).sum(1) >= 2]
        candidates = candidates[torch.randperm(len(candidates))[: config.lists]]
        if not len(candidates):
            raise UserError("`dppnet` needs users with at least 2 candidates to learn from.")
        self.register_buffer("features", features, persistent=False)
        self.register_buffer("candidates", candidates, persistent=False)
        paths = candidates.new_full((len(candidates), config.length - 1), -1)
        for path, row in zip(paths, candidates, strict=True):
            slots = (row >= 0).nonzero()[:, 0]
            ensemble = similarity_matrix(features[row[slots]].double(), ShiftedCosine())
            length = min(len(path), len(slots) - 1)
            path[:length] = slots[sample_k_dpp(ensemble[None], length)[0]]
        self.register_buffer("paths", paths, persistent=False)
        self.network = DppNet(config)
        self.batch_size = config.batch_size

    def batches(self, rng: np.random.Generator) -> Sequence[tuple[Tensor, Tensor]]:
        """Rows, and how far along its path each one is."""
        rows = torch.from_numpy(rng.permutation(len(self.paths)))
        steps = torch.from_numpy(rng.integers(self.paths.shape[1] + 1, size=len(rows)))
        return list(zip(rows.split(self.batch_size), steps.split(self.batch_size), strict=True))

    def loss(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        rows, steps = batch
        candidates, paths = self.candidates[rows], self.paths[rows]
        positions = torch.arange(paths.shape[1], device=paths.device)
        picks = paths.where(positions < steps.to(paths.device)[:, None], -1)
        vectors, available = self.features[candidates], candidates >= 0
        given = members(picks, candidates.shape[1])
        ensemble = restrict(similarity_matrix(vectors, ShiftedCosine()), available)
        exact = conditional_marginals(ensemble, given)

        cosines, picked = vectors @ vectors.mT, picks >= 0
        pick_cosines = cosines.take_along_dim(picks.clamp(min=0)[:, :, None], 1)
        inhibition = self.network.inhibition(pick_cosines, available) * picked[:, :, None, None]
        static = self.network.static_inputs(cosines, available)
        logits = self.network(static, inhibition.sum(1), picked.sum(1))
        return (logits.sigmoid() - exact).abs()[available & ~given].mean()


@dataclass(frozen=True, eq=False)
class DppNetReranker(Reranker):
    """Pick by (1 − strength)·relevance + strength·log(predicted marginal). Nothing is drawn."""

    network: DppNet = field(kw_only=True)
    usual_strength = 0.45

    def order(self, candidates: Tensor, relevance: Tensor, k: int) -> Tensor:
        all_users = torch.arange(len(candidates), device=candidates.device)
        groups = user_groups(all_users, candidates.shape[1] ** 2)
        return torch.cat([self._order(candidates[users], relevance[users], k) for users in groups])

    def _order(self, candidates: Tensor, relevance: Tensor, k: int) -> Tensor:
        strength = self.strength

        def gains(log_marginals: Tensor, step: int) -> Tensor:
            # As with every other method, a list opens with the best-scored item.
            return (1 - strength) * relevance + strength * log_marginals if step else relevance

        return self.network.pick(self.features[candidates], relevance, k, gains, self.config.window)
