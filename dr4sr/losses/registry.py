"""From a loss's settings to the loss. A new one is its class and an entry in `LOSSES`."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from dr4sr.config.diversity import SetLossConfig
from dr4sr.config.schema import LossConfig
from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Ints
from dr4sr.errors import UserError, unknown
from dr4sr.losses.binary import BinaryLoss
from dr4sr.losses.hinge import HingeLoss
from dr4sr.losses.loss import Loss, Scores, Table
from dr4sr.losses.samplers import Sampler, build_sampler
from dr4sr.losses.sets import SetLoss
from dr4sr.losses.softmax import SoftmaxLoss


class Parts(NamedTuple):
    """What a loss may be built from."""

    config: LossConfig
    sampler: Sampler
    mask_history: bool
    sets: SetLossConfig
    # The unit rows of the diversity kernel, for a loss that needs it.
    kernel: Tensor


class LossSpec(NamedTuple):
    build: Callable[[Parts], Loss]
    needs_kernel: bool = False
    draws_negatives: bool = True


LOSSES = {
    "binary": LossSpec(lambda p: BinaryLoss(p.sampler, p.config.exclude_seen)),
    "softmax": LossSpec(lambda p: SoftmaxLoss(None, p.mask_history, p.sampler), False, False),
    "sampled-softmax": LossSpec(lambda p: SoftmaxLoss(p.config.samples, p.mask_history, p.sampler)),
    "hinge": LossSpec(
        lambda p: HingeLoss(p.config.margin, p.config.draws, p.config.rank_weighting, p.sampler)
    ),
    "dsl": LossSpec(lambda p: SetLoss(p.kernel, p.sets, False, p.sampler), needs_kernel=True),
    "cdsl": LossSpec(lambda p: SetLoss(p.kernel, p.sets, True, p.sampler), needs_kernel=True),
}


class WeightedSum(Loss):
    def __init__(self, main: Loss, extra: Loss, weight: float) -> None:
        super().__init__()
        self.main, self.extra, self.weight = main, extra, weight

    def forward(self, queries: Tensor, batch: Batch, table: Table, similarity: Scores) -> Tensor:
        inputs = queries, batch, table, similarity
        return self.main(*inputs) + self.weight * self.extra(*inputs)


def loss_terms(config: LossConfig) -> list[LossSpec]:
    """The one loss that the settings name, or the two of `a+b`."""
    names = config.name.split("+", 1)
    for name in names:
        if name not in LOSSES:
            raise unknown("loss", name, LOSSES)
    if config.negatives != "uniform" and not any(LOSSES[name].draws_negatives for name in names):
        raise UserError(
            f"The loss {config.name} draws no negatives, so they cannot be {config.negatives}. "
            "Use --loss sampled-softmax."
        )
    return [LOSSES[name] for name in names]


def needs_kernel(config: LossConfig) -> bool:
    return any(term.needs_kernel for term in loss_terms(config))


def build_loss(
    config: LossConfig,
    mask_history: bool,
    kernel: Tensor = Tensor(),
    sets: SetLossConfig = SetLossConfig(),
    counts: Ints | None = None,
) -> Loss:
    """Negatives that are not uniform need the items' `counts` in the training data."""
    parts = Parts(config, build_sampler(config, counts), mask_history, sets, kernel)
    main, *extra = (term.build(parts) for term in loss_terms(config))
    return WeightedSum(main, extra[0], sets.weight) if extra else main
