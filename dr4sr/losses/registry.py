"""From a loss's settings to the loss."""

from dataclasses import asdict
from typing import Any

from torch import Tensor

from dr4sr.config.diversity import SetLossConfig
from dr4sr.config.schema import LossConfig
from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Ints
from dr4sr.errors import UserError
from dr4sr.losses.binary import BinaryLoss
from dr4sr.losses.hinge import HingeLoss
from dr4sr.losses.loss import Loss, Scores, Table
from dr4sr.losses.samplers import Popularity, Sampler, TwoStage
from dr4sr.losses.sets import SetLoss
from dr4sr.losses.softmax import SoftmaxLoss

_TWO_STAGE_ORTHOGONALITY = 0.01


class Added(Loss):
    def __init__(self, main: Loss, extra: Loss, weight: float) -> None:
        super().__init__()
        self.main, self.extra, self.weight = main, extra, weight

    def forward(self, queries: Tensor, batch: Batch, table: Table, similarity: Scores) -> Tensor:
        inputs = queries, batch, table, similarity
        return self.main(*inputs) + self.weight * self.extra(*inputs)


def _orthogonality(config: LossConfig) -> float:
    if config.orthogonality is None:
        return _TWO_STAGE_ORTHOGONALITY if config.negatives == "two-stage" else 0.0
    return config.orthogonality


def _power(config: LossConfig) -> float:
    if config.popularity_power is None:
        return 0.0 if config.negatives == "two-stage" else 1.0
    return config.popularity_power


def check_loss(config: LossConfig) -> None:
    if config.name == "softmax" and config.negatives != "uniform":
        raise UserError(
            f"The loss softmax draws no negatives, so they cannot be {config.negatives}. "
            "Use --loss sampled-softmax."
        )


def loss_identity(config: LossConfig) -> dict[str, Any]:
    """What a trained model depends on. A setting that the loss does not read is left out."""
    names = ["name", "samples"]
    if config.name.startswith("hinge"):
        names += ["margin", "draws", "rank_weighting"]
    if config.negatives != "uniform":
        names += ["negatives", "popularity_power"]
    if config.negatives == "two-stage":
        names += ["candidates"] + (["max_weight"] if config.max_weight else [])
    settings = asdict(config) | {"popularity_power": _power(config)}
    weight = _orthogonality(config)
    return {name: settings[name] for name in names} | ({"orthogonality": weight} if weight else {})


def build_sampler(config: LossConfig, counts: Ints | None) -> Sampler:
    if config.negatives == "uniform":
        return Sampler(_orthogonality(config))
    assert counts is not None
    if config.negatives == "popularity":
        return Popularity(counts, _power(config), _orthogonality(config))
    return TwoStage(
        counts, _power(config), config.candidates, _orthogonality(config), config.max_weight
    )


def build_loss(
    config: LossConfig,
    mask_history: bool,
    kernel: Tensor | None = None,
    sets: SetLossConfig = SetLossConfig(),  # noqa: B008 (frozen)
    counts: Ints | None = None,
) -> Loss:
    """DSL and CDSL need the unit rows of the diversity `kernel`.

    Negatives that are not uniform need the items' `counts` in the training data.
    """
    sampler = build_sampler(config, counts)

    def part(name: str) -> Loss:
        if name == "binary":
            return BinaryLoss(sampler)
        if name == "hinge":
            return HingeLoss(config.margin, config.draws, config.rank_weighting, sampler)
        if name in ("dsl", "cdsl"):
            assert kernel is not None
            return SetLoss(kernel, sets, name == "cdsl", sampler)
        samples = config.samples if name == "sampled-softmax" else None
        return SoftmaxLoss(samples, mask_history, sampler)

    main, _, extra = config.name.partition("+")
    return Added(part(main), part(extra), sets.weight) if extra else part(main)
