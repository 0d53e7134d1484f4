"""The paper's loss: binary cross-entropy against one negative."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from dr4sr.data.batch import Batch
from dr4sr.losses.loss import Loss, Scores, Table
from dr4sr.losses.samplers import UNIFORM, Sampler


class BinaryLoss(Loss):
    """Without `exclude_seen`, a uniform negative may be in the sequence, as the authors' is."""

    def __init__(self, sampler: Sampler = UNIFORM, exclude_seen: bool = True) -> None:
        super().__init__()
        self.sampler, self.exclude_seen = sampler, exclude_seen or type(sampler) is not Sampler

    def forward(self, queries: Tensor, batch: Batch, table: Table, similarity: Scores) -> Tensor:
        examples = batch.examples
        if self.exclude_seen:
            negatives = self.sampler.own(batch, table, 1)[:, 0]
        else:
            negatives = self.sampler.shared(batch, table, len(examples))
        items = batch.tensor(np.stack([examples.targets, negatives]))
        selected = queries.index_select(0, batch.example_rows)
        positive, negative = similarity.pairs(selected, table(items))
        losses = F.softplus(-positive) + F.softplus(negative)
        return self.sampler.regularised(losses, table, items[0], items[1, :, None])
