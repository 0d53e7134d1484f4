"""DSL and CDSL (Liu, Walder and Xie, SIGIR 2022): the likelihood of the next few items as a set."""

import numpy as np
import torch
from torch import Tensor

from dr4sr.config.diversity import SetLossConfig
from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Ints
from dr4sr.dpp.kernels import JITTER
from dr4sr.dpp.likelihood import set_loss
from dr4sr.losses.loss import Loss, Scores, Table
from dr4sr.losses.samplers import UNIFORM, Sampler


class SetLoss(Loss):
    """DSL, or CDSL if `conditional`, under the diversity kernel's frozen unit rows `vectors`."""

    vectors: Tensor

    def __init__(
        self, vectors: Tensor, config: SetLossConfig, conditional: bool, sampler: Sampler = UNIFORM
    ) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors, persistent=False)
        self.config, self.conditional, self.sampler = config, conditional, sampler

    def forward(self, queries: Tensor, batch: Batch, table: Table, similarity: Scores) -> Tensor:
        targets = batch.tensor(target_sets(batch, self.config.targets))
        negatives = batch.tensor(self.sampler.own(batch, table, self.config.negatives))
        queries = queries.index_select(0, batch.example_rows)[:, None]
        scores = similarity.pairs(queries, table(torch.cat([targets.clamp(min=0), negatives], 1)))
        positive, negative = scores.split([targets.shape[1], negatives.shape[1]], 1)
        previous = None
        if self.conditional:
            previous = batch.tensor(previous_items(batch, self.config.previous))
        jitter = max(self.config.shrinkage, JITTER)
        losses = set_loss(self.vectors, targets, positive, negatives, negative, previous, jitter)
        return self.sampler.regularised(losses, table, targets[:, 0], negatives)


def target_sets(batch: Batch, size: int) -> Ints:
    """[examples, size]: each example's target, then those of the rows after its own, or -1.

    Of a later row's targets, the set takes the first, which is its real next item.
    """
    examples, sequences = batch.examples, batch.sequences
    rows, first = np.unique(examples.rows, return_index=True)
    next_items = np.full(len(sequences.items) + size, -1)
    next_items[rows] = examples.targets[first]
    offsets = np.arange(1, size)
    inside = offsets <= sequences.remaining[examples.rows, None]
    later = np.where(inside, next_items[examples.rows[:, None] + offsets], -1)
    return np.column_stack([examples.targets, later])


def previous_items(batch: Batch, count: int) -> Ints:
    """[examples, count]: the last items of each example's prefix, latest first, or -1."""
    rows, lags = batch.examples.rows[:, None], np.arange(count)
    items = batch.sequences.items[np.maximum(rows - lags, 0)]
    return np.where(lags <= batch.sequences.positions[rows], items, -1)
