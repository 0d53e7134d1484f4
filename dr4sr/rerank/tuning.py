"""Choosing a re-ranker's settings on validation data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

from dr4sr.config.diversity import RerankConfig
from dr4sr.rerank.registry import find_reranker

STRENGTHS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
# The strength already does what an alpha above 1 is for, at a fraction of the cost.
ALPHAS = (0.75, 1.0)
SIGMAS = (0.5, 1.0, 2.0)
# Once a setting loses this share of the accuracy, or the budget if larger, none stronger is tried.
_STOP_LOSS = 0.1
_BISECTIONS = 3


@dataclass(frozen=True)
class Trial:
    config: RerankConfig
    metrics: dict[str, float]


def grid(method: str, config: RerankConfig, tuning: bool = True) -> list[RerankConfig]:
    """Plain sorting, then each strength. For `tuning` `dpp-rbf`, with each alpha and sigma too.

    When not `tuning`, the strength of `config` is among them.
    """
    strengths = STRENGTHS if tuning else sorted({*STRENGTHS, config.strength or 0} - {0})
    searched = tuning and find_reranker(method).tunes_kernel
    pairs = product(ALPHAS, SIGMAS) if searched else [(config.alpha, config.sigma)]
    return [replace(config, strength=0.0)] + [
        replace(config, strength=strength, alpha=alpha, sigma=sigma)
        for (alpha, sigma), strength in product(pairs, strengths)
    ]


def search(
    configs: Sequence[RerankConfig],
    measure: Callable[[RerankConfig], dict[str, float]],
    accuracy: str,
    diversity: str,
    max_loss: float | None = None,
    reach: float = 0,
) -> list[Trial]:
    """`measure` a `grid`, at min_accuracy up to the strength `reach`.

    With `max_loss`, also bisect for the strength that just spends it.
    """
    trials = [Trial(configs[0], measure(configs[0]))]
    plain, stopped = trials[0].metrics[accuracy], set()
    for config in configs[1:]:
        if (config.alpha, config.sigma) not in stopped or (config.strength or 0) <= reach:
            trials.append(Trial(config, measure(config)))
            if trials[-1].metrics[accuracy] < (1 - max(_STOP_LOSS, max_loss or 0)) * plain:
                stopped.add((config.alpha, config.sigma))
    if max_loss is not None:
        best = most_diverse(trials, max_loss, accuracy, diversity).config
        low = best.strength or 0
        for step in range(1, _BISECTIONS + 1) if low < 1 else ():
            middle = round(low + STRENGTHS[0] / 2**step, 4)
            config = replace(best, strength=middle)
            trials.append(Trial(config, measure(config)))
            if trials[-1].metrics[accuracy] >= (1 - max_loss) * plain:
                low = middle
    return trials


def most_diverse(trials: Sequence[Trial], max_loss: float, accuracy: str, diversity: str) -> Trial:
    """The most diverse trial that loses at most the share `max_loss` of plain sorting's accuracy.

    `accuracy` and `diversity` name metrics. One of the trials has a strength of 0.
    """
    plain = next(trial for trial in trials if trial.config.strength == 0)
    min_accuracy = (1 - max_loss) * plain.metrics[accuracy]
    allowed = [trial for trial in trials if trial.metrics[accuracy] >= min_accuracy]
    return max(allowed, key=lambda trial: (trial.metrics[diversity], trial.metrics[accuracy]))
