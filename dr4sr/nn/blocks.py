"""Transformer blocks over flat rows, with the norm after each residual."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.data.batch import Batch
from dr4sr.nn.attention import CrossAttention, SelfAttention
from dr4sr.nn.dropout import Dropout
from dr4sr.nn.packing import Packing, round_rows


def initialise(module: nn.Module) -> None:
    """The paper's start: weights from N(0, 0.02) and zero biases."""
    for part in module.modules():
        if isinstance(part, nn.Linear | nn.Embedding):
            nn.init.normal_(part.weight, std=0.02)
        if isinstance(part, nn.Linear) and part.bias is not None:
            nn.init.zeros_(part.bias)


class Residual(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.norm = nn.LayerNorm(width, eps=1e-12)

    def forward(self, x: Tensor, change: Tensor) -> Tensor:
        return self.norm(x + self.dropout(change))


class FeedForward(nn.Module):
    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.expand = nn.Linear(width, hidden)
        self.dropout = Dropout(dropout)
        self.contract = nn.Linear(hidden, width)
        self.residual = Residual(width, dropout)

    def forward(self, x: Tensor) -> Tensor:
        return self.residual(x, self.contract(self.dropout(F.gelu(self.expand(x)))))


class EncoderBlock(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int, dropout: float, causal: bool) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads, dropout, causal)
        self.residual = Residual(width, dropout)
        self.feed_forward = FeedForward(width, hidden, dropout)

    def forward(self, x: Tensor, packing: Packing, rows: Tensor | None = None) -> Tensor:
        change = self.attention(x, packing, rows)
        return self.feed_forward(self.residual(x if rows is None else x[rows], change))


class Transformer(nn.Module):
    def __init__(
        self, width: int, layers: int, heads: int, hidden: int, dropout: float, causal: bool
    ) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            EncoderBlock(width, heads, hidden, dropout, causal) for _ in range(layers)
        )

    def forward(self, x: Tensor, batch: Batch, rows: Tensor | None = None) -> Tensor:
        """[T, d] to [T, d], or to the outputs at `rows` alone, which is cheaper."""
        packing, count = Packing(batch.sequences, x.device), len(x)
        x = round_rows(x)
        *lower, top = self.blocks
        for block in lower:
            x = block(x, packing)
        return top(x, packing)[:count] if rows is None else top(x, packing, rows)


class DecoderBlock(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads, dropout, causal=True)
        self.residual = Residual(width, dropout)
        self.cross = CrossAttention(width, heads, dropout)
        self.cross_residual = Residual(width, dropout)
        self.feed_forward = FeedForward(width, hidden, dropout)

    def forward(self, x: Tensor, own: Packing, memory: Tensor, across: Packing) -> Tensor:
        x = self.residual(x, self.attention(x, own))
        return self.feed_forward(self.cross_residual(x, self.cross(x, memory, across)))

    def step(self, x: Tensor, past: Tensor, memory: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """One new row per sequence. `past` and `memory` are cached keys and values."""
        projected = self.attention.project(x)
        query, key_value = projected[:, : x.shape[1]], projected[:, None, x.shape[1] :]
        past = torch.cat([past, key_value], dim=1)
        x = self.residual(x, self.attention.attend_once(query, past))
        x = self.cross_residual(x, self.cross.attend_once(self.cross.query(x), memory, bias))
        return self.feed_forward(x), past
