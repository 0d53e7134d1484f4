"""GRU4Rec (Hidasi et al., 2016), over packed rows."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from dr4sr.config.bounds import Count, Rate
from dr4sr.data.batch import Batch
from dr4sr.models.encoder import Encoder
from dr4sr.nn.blocks import initialise
from dr4sr.nn.dropout import Dropout


class GRU4Rec(Encoder):
    weight_decay = 1e-4

    def __init__(
        self, width: int, layers: Count = 2, hidden: Count = 256, dropout: Rate = 0.2
    ) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.gru = nn.GRU(width, hidden, layers, bias=False)
        self.output = nn.Linear(hidden, width)
        initialise(self)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        sequences = batch.sequences
        # Step by step, with the longest sequences first: the order of a PackedSequence.
        order = np.lexsort((-sequences.lengths[sequences.owners], sequences.positions))
        sizes = torch.from_numpy(np.bincount(sequences.positions))
        with torch.autocast("cpu", enabled=False):
            states = self.gru(PackedSequence(self.dropout(x)[batch.tensor(order)], sizes))[0].data
            return self.output(states)[batch.tensor(np.argsort(order))]
