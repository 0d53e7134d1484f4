"""From a loss's settings to the loss."""

from dr4sr.config.schema import LossConfig
from dr4sr.losses.binary import BinaryLoss
from dr4sr.losses.loss import Loss
from dr4sr.losses.softmax import SoftmaxLoss


def build_loss(config: LossConfig, mask_history: bool) -> Loss:
    if config.name == "binary":
        return BinaryLoss()
    return SoftmaxLoss(config.samples if config.name == "sampled-softmax" else None, mask_history)
