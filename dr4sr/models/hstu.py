"""HSTU (Zhai et al., 2024): gated attention without a softmax, with a relative position bias."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.config.bounds import Count, Rate
from dr4sr.data.batch import Batch
from dr4sr.models.encoder import Encoder
from dr4sr.nn.attention import check_heads
from dr4sr.nn.blocks import initialise
from dr4sr.nn.dropout import Dropout
from dr4sr.nn.pairs import Pairs, pairs_among
from dr4sr.nn.rounding import round_rows


class TransductionBlock(nn.Module):
    def __init__(self, width: int, length: int, dropout: float) -> None:
        super().__init__()
        self.project, self.output = nn.Linear(width, 4 * width, bias=False), nn.Linear(width, width)
        self.by_distance = nn.Parameter(0.02 * torch.randn(length))
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, pairs: Pairs) -> Tensor:
        width = x.shape[1]
        gate, query, key, value = F.silu(self.project(F.layer_norm(x, (width,)))).chunk(4, 1)
        scores = pairs.dots(query, key) + pairs.by_lag(self.by_distance)
        pooled = pairs.sums(pairs.masked(F.silu(scores) / len(self.by_distance)), value).to(x.dtype)
        return x + self.output(self.dropout(gate * F.layer_norm(pooled, (width,), eps=1e-6)))


class HSTU(Encoder):
    def __init__(
        self, width: int, max_length: int, layers: Count = 2, heads: Count = 1, dropout: Rate = 0.5
    ) -> None:
        super().__init__()
        check_heads(width, heads)
        self.positions, self.dropout = nn.Embedding(max_length, width), Dropout(dropout)
        self.heads = heads
        self.blocks = nn.ModuleList(
            TransductionBlock(width, max_length, dropout) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        initialise(self)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        pairs, count = pairs_among(batch.sequences, True, self.heads, x.device), len(x)
        x = round_rows(self.dropout(x * x.shape[1] ** 0.5 + self.positions(batch.positions)))
        for block in self.blocks:
            x = block(x, pairs)
        return self.norm(x[:count])
