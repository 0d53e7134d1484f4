"""eSASRec (Tikhonovich et al., 2025): SASRec with LiGR's gated, pre-norm layers."""

import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.config.bounds import Count, Rate
from dr4sr.data.batch import Batch
from dr4sr.models.encoder import Encoder
from dr4sr.nn.attention import SelfAttention
from dr4sr.nn.blocks import initialise
from dr4sr.nn.dropout import Dropout
from dr4sr.nn.pairs import Pairs, pairs_among
from dr4sr.nn.rounding import round_rows


class GatedBlock(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention_gate, self.feed_gate = nn.Linear(width, width), nn.Linear(width, width)
        self.attention = SelfAttention(width, heads, dropout)
        self.expand = nn.Linear(width, 2 * hidden, bias=False)
        self.contract = nn.Linear(hidden, width, bias=False)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, pairs: Pairs) -> Tensor:
        change = self.attention(self.attention_norm(x), pairs)
        x = x + self.attention_gate(x).sigmoid() * self.dropout(change)
        gate, value = self.expand(self.feed_norm(x)).chunk(2, 1)
        change = self.contract(self.dropout(F.silu(gate) * value))
        return x + self.feed_gate(x).sigmoid() * self.dropout(change)


class ESASRec(Encoder):
    def __init__(
        self,
        width: int,
        max_length: int,
        layers: Count = 1,
        heads: Count = 1,
        hidden: Count = 256,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        self.positions, self.dropout = nn.Embedding(max_length, width), Dropout(dropout)
        self.heads = heads
        self.blocks = nn.ModuleList(
            GatedBlock(width, heads, hidden, dropout) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        initialise(self)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        pairs, count = pairs_among(batch.sequences, True, self.heads, x.device), len(x)
        x = round_rows(self.dropout(x + self.positions(batch.positions)))
        for block in self.blocks:
            x = block(x, pairs)
        return self.norm(x[:count])
