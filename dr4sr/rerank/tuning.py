"""Choosing a re-ranker's settings on validation data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

from torch import Tensor

from dr4sr.config.diversity import RerankConfig
from dr4sr.rerank.base import Reranker

STRENGTHS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
# The dial already does what an alpha above 1 is for, at a fraction of the cost.
ALPHAS = (0.75, 1.0)
SIGMAS = (0.5, 1.0, 2.0)


@dataclass(frozen=True)
class Trial:
    config: RerankConfig
    metrics: dict[str, float]


def grid(method: str, config: RerankConfig) -> list[RerankConfig]:
    """Plain sorting, then each strength. For `dpp-rbf`, with each alpha and sigma too."""
    shapes = product(ALPHAS, SIGMAS) if method == "dpp-rbf" else [(config.alpha, config.sigma)]
    return [replace(config, strength=0.0)] + [
        replace(config, strength=strength, alpha=alpha, sigma=sigma)
        for (alpha, sigma), strength in product(shapes, STRENGTHS)
    ]


def sweep(
    reranker: Reranker,
    configs: Sequence[RerankConfig],
    candidates: Tensor,
    scores: Tensor,
    k: int,
    measure: Callable[[Tensor], dict[str, float]],
) -> list[Trial]:
    """`measure` the lists that each setting gives."""
    return [
        Trial(config, measure(replace(reranker, config=config)(candidates, scores, k).items))
        for config in configs
    ]


def most_diverse(trials: Sequence[Trial], max_loss: float, accuracy: str, diversity: str) -> Trial:
    """The most diverse trial that loses at most the share `max_loss` of plain sorting's accuracy.

    `accuracy` and `diversity` name metrics. One of the trials has a strength of 0.
    """
    plain = next(trial for trial in trials if trial.config.strength == 0)
    least = (1 - max_loss) * plain.metrics[accuracy]
    allowed = [trial for trial in trials if trial.metrics[accuracy] >= least]
    return max(allowed, key=lambda trial: (trial.metrics[diversity], trial.metrics[accuracy]))
