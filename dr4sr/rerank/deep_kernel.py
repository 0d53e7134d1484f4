"""YouTube's learned kernel (Wilhelm et al., CIKM 2018): L_ij = f(q_i)·g(φ_i)ᵀg(φ_j)·f(q_j).

Here f rises with the score q and g gives unit vectors, so the kernel splits into a relevance and
a similarity. A strength of 0.5 is then the learned kernel's own MAP, and 0 is plain sorting.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from dr4sr.config.diversity import DeepKernelConfig
from dr4sr.config.schedule import Schedule
from dr4sr.data.sequences import Sequences
from dr4sr.dpp.kernels import Linear, similarity_matrix
from dr4sr.dpp.likelihood import scored_log_likelihood
from dr4sr.dpp.shortlist import greedy_map_features
from dr4sr.errors import UserError
from dr4sr.rerank.base import Reranker, standardise
from dr4sr.training.task import Task

SCHEDULE = Schedule(learning_rate=3e-3, round_steps=100, max_rounds=3, precision="float32")
# log f is linear in the score, plus this many tanh steps.
_STEPS = 4


class DeepKernel(nn.Module):
    def __init__(self, feature_width: int, config: DeepKernelConfig) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.Linear(feature_width, config.hidden),
            nn.ReLU(),
            nn.Linear(config.hidden, config.width),
        )
        self.project = nn.Linear(feature_width, config.width, bias=False)
        self.level = nn.Parameter(torch.tensor(-1.5))
        self.slopes = nn.Parameter(torch.full((_STEPS + 1,), -2.0))
        self.bends = nn.Parameter(torch.linspace(-1, 3, _STEPS))

    def log_quality(self, relevance: Tensor) -> Tensor:
        """log f of standardised scores. -inf stays -inf."""
        available = relevance.isfinite()
        finite = relevance.where(available, 0)[..., None]
        steps = torch.cat([finite, torch.tanh(finite - self.bends)], -1)
        return (self.level + steps @ softplus(self.slopes)).where(available, -torch.inf)

    def vectors(self, features: Tensor) -> Tensor:
        """g of unit features."""
        scaled = features * features.shape[-1] ** 0.5
        return normalize(self.project(scaled) + self.embed(scaled), dim=-1)


class DeepKernelTask(Task[Tensor]):
    """Fit `network` to which of each user's best candidates that user went on to engage with.

    `engaged` has a sequence of items for each row of `candidates` and `scores`. Take it from
    data that the re-ranker will not be scored on.
    """

    features: Tensor
    shown: Tensor
    relevance: Tensor
    chosen: Tensor

    def __init__(
        self,
        features: Tensor,
        candidates: Tensor,
        scores: Tensor,
        engaged: Sequences,
        config: DeepKernelConfig,
    ) -> None:
        super().__init__()
        relevance, positions = standardise(scores.cpu()).topk(min(config.shown, scores.shape[1]))
        shown = candidates.cpu().gather(1, positions).where(relevance.isfinite(), 0)
        keys = shown.numpy() + len(features) * np.arange(len(shown))[:, None]
        chosen = torch.from_numpy(np.isin(keys, engaged.items + len(features) * engaged.owners))
        chosen &= relevance.isfinite()
        has_positive = chosen.any(1)
        if not has_positive.any():
            raise UserError(
                "No user engaged with any of their best candidates, so `dpp-deep` has nothing "
                "to learn from. Use `dpp`, which needs no training."
            )
        self.register_buffer("features", features, persistent=False)
        tables = {"shown": shown, "relevance": relevance.float(), "chosen": chosen}
        for name, table in tables.items():
            self.register_buffer(name, table[has_positive], persistent=False)
        self.network = DeepKernel(features.shape[1], config)
        self.batch_size = config.batch_size

    def batches(self, rng: np.random.Generator) -> Sequence[Tensor]:
        return torch.from_numpy(rng.permutation(len(self.shown))).split(self.batch_size)

    def loss(self, batch: Tensor) -> Tensor:
        relevance, chosen = self.relevance[batch], self.chosen[batch]
        vectors = self.network.vectors(self.features[self.shown[batch]])
        return -scored_log_likelihood(
            similarity_matrix(vectors, Linear()),
            self.network.log_quality(relevance),
            chosen,
            rejected=relevance.isfinite() & ~chosen,
            given=torch.zeros_like(chosen),
        ).mean()


@dataclass(frozen=True, eq=False)
class DeepDpp(Reranker):
    network: DeepKernel = field(kw_only=True)

    @cached_property
    def vectors(self) -> Tensor:
        return self.network.vectors(self.features)

    def order(self, candidates: Tensor, relevance: Tensor, k: int) -> Tensor:
        log_diagonal = 2 * self.network.log_quality(relevance)
        theta, window = 1 - self.strength, self.config.window
        return greedy_map_features(
            log_diagonal, candidates, self.vectors, Linear(), k, theta, window
        )
