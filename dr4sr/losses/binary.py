"""The paper's loss: binary cross-entropy against one negative."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Ints
from dr4sr.losses.loss import Loss, Scores, Table
from dr4sr.losses.samplers import UNIFORM, Sampler


class AllItems(Sampler):
    """Uniform over the catalogue, the sequence's own items included, as in the authors' code."""

    def own(self, batch: Batch, table: Table, count: int) -> Ints:
        return self.shared(batch, table, len(batch.examples) * count).reshape(-1, count)


class BinaryLoss(Loss):
    def __init__(self, sampler: Sampler = UNIFORM) -> None:
        super().__init__()
        self.sampler = sampler

    def forward(self, queries: Tensor, batch: Batch, table: Table, similarity: Scores) -> Tensor:
        examples = batch.examples
        items = batch.tensor(np.stack([examples.targets, self.sampler.own(batch, table, 1)[:, 0]]))
        asked = queries.index_select(0, batch.tensor(examples.rows))
        positive, negative = similarity.pairs(asked, table(items))
        losses = F.softplus(-positive) + F.softplus(negative)
        return self.sampler.regularised(losses, table, items[0], items[1, :, None])
