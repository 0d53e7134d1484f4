"""The paper's loss: binary cross-entropy against one uniform negative."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from dr4sr.data.batch import Batch
from dr4sr.losses.loss import Loss, Scores, Table
from dr4sr.losses.negatives import negatives_outside


class BinaryLoss(Loss):
    def forward(self, queries: Tensor, batch: Batch, table: Table, similarity: Scores) -> Tensor:
        examples = batch.examples
        items = np.stack([examples.targets, negatives_outside(batch, len(table), 1)[:, 0]])
        asked = queries.index_select(0, batch.tensor(examples.rows))
        positive, negative = similarity.pairs(asked, table(batch.tensor(items)))
        return F.softplus(-positive) + F.softplus(negative)
