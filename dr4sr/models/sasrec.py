"""SASRec (Kang and McAuley, 2018): causal self-attention over learned positions."""

import torch
from torch import Tensor, nn

from dr4sr.config.bounds import Count, Rate
from dr4sr.data.batch import Batch
from dr4sr.models.encoder import Encoder
from dr4sr.nn.blocks import Transformer, initialise
from dr4sr.nn.dropout import Dropout


class SASRec(Encoder):
    def __init__(
        self,
        width: int,
        max_length: int,
        layers: Count = 2,
        heads: Count = 2,
        hidden: Count = 128,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        self.positions = nn.Embedding(max_length, width)
        self.dropout = Dropout(dropout)
        self.transformer = Transformer(width, layers, heads, hidden, dropout, causal=True)
        initialise(self)

    def forward(self, x: Tensor, batch: Batch, last: bool = False) -> Tensor:
        x = self.dropout(x + self.positions.weight.index_select(0, batch.positions))
        return self.transformer(x, batch, last)

    def last(self, x: Tensor, batch: Batch) -> Tensor:
        # An exported graph's history is padded, so its last row is not the sequence's.
        return super().last(x, batch) if torch.compiler.is_exporting() else self(x, batch, True)
