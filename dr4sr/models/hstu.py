"""HSTU (Zhai et al., 2024): gated attention without a softmax, with a relative position bias."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.config.bounds import Count, Rate
from dr4sr.data.batch import Batch
from dr4sr.errors import UserError
from dr4sr.models.encoder import Encoder
from dr4sr.nn.blocks import initialise
from dr4sr.nn.dropout import Dropout
from dr4sr.nn.packing import Packing, round_rows


class TransductionBlock(nn.Module):
    def __init__(self, width: int, length: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.length = heads, length
        self.project, self.output = nn.Linear(width, 4 * width, bias=False), nn.Linear(width, width)
        self.by_distance = nn.Parameter(0.02 * torch.randn(length))
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        width = x.shape[1]
        gate, rest = F.silu(self.project(F.layer_norm(x, (width,)))).split([width, 3 * width], 1)
        groups = zip(packing.keys.pack(rest, 3, self.heads), packing.causal_biases, strict=True)
        mixed = []
        for (query, key, value), bias in groups:
            # A sequence's slots are neighbours, so their distance is that of its positions.
            slots = torch.arange(bias.shape[1], device=x.device)
            relative = self.by_distance[(slots[:, None] - slots).clamp(0, self.length - 1)]
            scores = torch.bmm(query, key.mT).view(self.heads, *bias.shape) + relative
            weights = F.silu(scores) * (bias == 0) / self.length
            mixed.append(torch.bmm(weights.flatten(0, 1).to(value.dtype), value))
        pooled = packing.queries.unpack(mixed, len(x), self.heads).to(x.dtype)
        return x + self.output(self.dropout(gate * F.layer_norm(pooled, (width,), eps=1e-6)))


class HSTU(Encoder):
    def __init__(
        self, width: int, max_length: int, layers: Count = 2, heads: Count = 1, dropout: Rate = 0.5
    ) -> None:
        super().__init__()
        if width % heads:
            raise UserError(f"A width of {width} cannot be split among {heads} attention heads.")
        self.positions, self.dropout = nn.Embedding(max_length, width), Dropout(dropout)
        self.blocks = nn.ModuleList(
            TransductionBlock(width, max_length, heads, dropout) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        initialise(self)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        packing, count = Packing(batch.sequences, x.device), len(x)
        x = round_rows(self.dropout(x * x.shape[1] ** 0.5 + self.positions(batch.positions)))
        for block in self.blocks:
            x = block(x, packing)
        return self.norm(x[:count])
