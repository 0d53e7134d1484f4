"""From a loss's settings to the loss."""

from torch import Tensor

from dr4sr.config.diversity import SetLossConfig
from dr4sr.config.schema import LossConfig
from dr4sr.data.batch import Batch
from dr4sr.losses.binary import BinaryLoss
from dr4sr.losses.loss import Loss, Scores, Table
from dr4sr.losses.sets import SetLoss
from dr4sr.losses.softmax import SoftmaxLoss


class Added(Loss):
    def __init__(self, main: Loss, extra: Loss, weight: float) -> None:
        super().__init__()
        self.main, self.extra, self.weight = main, extra, weight

    def forward(self, queries: Tensor, batch: Batch, table: Table, similarity: Scores) -> Tensor:
        inputs = queries, batch, table, similarity
        return self.main(*inputs) + self.weight * self.extra(*inputs)


def build_loss(
    config: LossConfig,
    mask_history: bool,
    kernel: Tensor | None = None,
    sets: SetLossConfig = SetLossConfig(),  # noqa: B008 (frozen)
) -> Loss:
    """DSL and CDSL need the unit rows of the diversity `kernel`."""

    def part(name: str) -> Loss:
        if name == "binary":
            return BinaryLoss()
        if name in ("dsl", "cdsl"):
            assert kernel is not None
            return SetLoss(kernel, sets, conditional=name == "cdsl")
        return SoftmaxLoss(config.samples if name == "sampled-softmax" else None, mask_history)

    main, _, extra = config.name.partition("+")
    return Added(part(main), part(extra), sets.weight) if extra else part(main)
