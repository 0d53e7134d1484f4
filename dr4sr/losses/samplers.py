"""The distributions that a sampled loss draws its negatives from."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from dr4sr.config.schema import LossConfig
from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Ints
from dr4sr.losses.loss import Table
from dr4sr.losses.negatives import known_items, negatives_outside
from dr4sr.nn.partition import EXCLUDED

# At a cosine of 1, the second stage's weight would be infinite.
_MIN_SINE_SQUARED = 1e-6
_CHUNK_ELEMENTS = 1 << 18


def orthogonality_penalty(positives: Tensor, negatives: Tensor) -> Tensor:
    """(mean s)² + [mean s² − 1/d]₊ over the cosines s of some pairs (Zhang et al., 2017)."""
    cosines = (normalize(positives, dim=-1) * normalize(negatives, dim=-1)).sum(-1)
    return cosines.mean().square() + (cosines.square().mean() - 1 / positives.shape[-1]).relu()


class Sampler:
    """Uniform. `orthogonality` is the weight of global orthogonal regularisation."""

    def __init__(self, orthogonality: float = 0.0) -> None:
        self.orthogonality = orthogonality

    def own(self, batch: Batch, table: Table, count: int) -> Ints:
        """[examples, count] items from outside each example's sequence and its targets."""
        return negatives_outside(batch, len(table), count)

    def shared(self, batch: Batch, table: Table, count: int) -> Ints:
        """[count] items for all of a batch's examples, which may hold some of them."""
        return torch.randint(len(table), (count,)).numpy()

    def inverse_chances(self, items: Ints, table: Table) -> NDArray[np.float64] | int:
        """The inverse probability of each of `items` under `shared`, as far as it is known."""
        return len(table)

    def regularised(self, losses: Tensor, table: Table, targets: Tensor, drawn: Tensor) -> Tensor:
        """`losses` with the penalty on the pairs of `targets` [n] and their negatives [n, k]."""
        if not self.orthogonality:
            return losses
        penalty = orthogonality_penalty(table.points(targets[:, None]), table.points(drawn))
        return losses + self.orthogonality * penalty


UNIFORM = Sampler()


class Popularity(Sampler):
    """In proportion to count^`power`. An unseen item counts once, or it would never be pushed."""

    def __init__(self, counts: Ints, power: float, orthogonality: float = 0.0) -> None:
        super().__init__(orthogonality)
        weights = np.maximum(counts, 1).astype(float) ** power
        self.probabilities = weights / weights.sum()
        self._cdf = np.cumsum(self.probabilities)[:-1]

    def draw(self, count: int) -> Ints:
        return np.searchsorted(self._cdf, torch.rand(count, dtype=torch.float64).numpy(), "right")

    def own(self, batch: Batch, table: Table, count: int) -> Ints:
        return negatives_outside(batch, len(table), count, self.draw)

    def shared(self, batch: Batch, table: Table, count: int) -> Ints:
        return self.draw(count)

    def inverse_chances(self, items: Ints, table: Table) -> NDArray[np.float64]:
        return 1 / self.probabilities[items]


class TwoStage(Popularity):
    """Tran et al., 2019: popular `candidates` for the batch, then those that lie near a target.

    A candidate at cosine s > 0 to the target weighs (1 − s²)^((3 − d) / 2), up to `max_weight`
    (Wu et al., 2017). Without that cap, the nearest takes nearly all the weight, and it is often a
    false negative. If no cosine is positive, all weigh the same. Only the first stage has known
    probabilities.
    """

    def __init__(
        self,
        counts: Ints,
        power: float,
        candidates: int,
        orthogonality: float = 0.0,
        max_weight: float | None = None,
    ) -> None:
        super().__init__(counts, power, orthogonality)
        self.candidates, self.max_logit = candidates, math.log(max_weight or math.inf)

    def own(self, batch: Batch, table: Table, count: int) -> Ints:
        return self._second_stage(batch, table, np.arange(len(batch.examples)), count)

    def shared(self, batch: Batch, table: Table, count: int) -> Ints:
        """One negative each for `count` random examples."""
        examples = torch.randint(len(batch.examples), (count,)).numpy()
        return self._second_stage(batch, table, examples, 1)[:, 0]

    @torch.no_grad()
    def _second_stage(self, batch: Batch, table: Table, examples: Ints, count: int) -> Ints:
        candidates, copies = np.unique(self.draw(self.candidates), return_counts=True)
        # Known items get no weight. That equals redrawing them, which might never end: they are
        # often the nearest by far.
        owners, items = known_items(batch)
        columns = np.searchsorted(candidates, items) % len(candidates)
        is_candidate = candidates[columns] == items
        allowed = np.ones((len(batch), len(candidates)), np.float32)
        allowed[owners[is_candidate], columns[is_candidate]] = 0
        allowed[~allowed.any(1)] = 1
        available = batch.tensor(allowed * copies.astype(np.float32))
        units = normalize(table.points(batch.tensor(candidates)).float())
        targets = normalize(table.points(batch.tensor(batch.examples.targets[examples])).float())
        sequences = batch.tensor(batch.sequences.owners[batch.examples.rows[examples]])
        size = max(_CHUNK_ELEMENTS // len(candidates), 1) if units.is_cpu else len(targets)
        with torch.autocast(units.device.type, enabled=False):
            picks = [
                _multinomial(self._weights(block @ units.T, available[rows], units.shape[1]), count)
                for block, rows in zip(targets.split(size), sequences.split(size), strict=True)
            ]
        return candidates[torch.cat(picks).cpu().numpy()]

    def _weights(self, cosines: Tensor, copies: Tensor, width: int) -> Tensor:
        """Computed in log space, because the weights overflow."""
        # 1 where a candidate is near and allowed, else 0. Torch is slow with booleans.
        near = (cosines * copies).sign_().relu_()
        logits = (1 - cosines.square_()).clamp_(min=_MIN_SINE_SQUARED).log_().mul_((3 - width) / 2)
        logits.clamp_(max=self.max_logit).add_(1 - near, alpha=EXCLUDED)
        # With no near candidate, all logits are equal.
        return logits.softmax(1).mul_(copies)


def _multinomial(weights: Tensor, count: int) -> Tensor:
    """[rows, count] columns, drawn with replacement. `torch.multinomial` is far slower."""
    cumulative = weights.cumsum(1)
    points = (1 - torch.rand(len(weights), count, device=weights.device)) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, points)


def build_sampler(config: LossConfig, counts: Ints | None) -> Sampler:
    power, orthogonality = (0.0, 0.01) if config.negatives == "two-stage" else (1.0, 0.0)
    power = power if config.popularity_power is None else config.popularity_power
    orthogonality = orthogonality if config.orthogonality is None else config.orthogonality
    if config.negatives == "uniform":
        return Sampler(orthogonality)
    assert counts is not None
    if config.negatives == "popularity":
        return Popularity(counts, power, orthogonality)
    return TwoStage(counts, power, config.candidates, orthogonality, config.max_weight)
