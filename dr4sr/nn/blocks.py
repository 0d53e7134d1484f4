"""Transformer blocks over flat rows, with the norm after each residual."""

from typing import NamedTuple

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.data.batch import Batch
from dr4sr.nn.attention import CrossAttention, SelfAttention
from dr4sr.nn.dropout import Dropout
from dr4sr.nn.pairs import Pairs, pairs_across, pairs_among
from dr4sr.nn.rounding import autocast_dtype, round_rows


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
    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads, dropout)
        self.residual = Residual(width, dropout)
        self.feed_forward = FeedForward(width, hidden, dropout)

    def forward(self, x: Tensor, pairs: Pairs, asking: Tensor | None = None) -> Tensor:
        change = self.attention(x, pairs, asking)
        return self.feed_forward(self.residual(x if asking is None else asking, change))


class Transformer(nn.Module):
    def __init__(
        self, width: int, layers: int, heads: int, hidden: int, dropout: float, causal: bool
    ) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.blocks = nn.ModuleList(
            EncoderBlock(width, heads, hidden, dropout) for _ in range(layers)
        )

    def forward(self, x: Tensor, batch: Batch, last: bool = False) -> Tensor:
        """[T, d] to [T, d], or to the output at each sequence's `last` row, which is cheaper."""
        pairs = pairs_among(batch.sequences, self.causal, self.heads, x.device)
        states = round_rows(x.to(autocast_dtype(x)))
        *lower, top = self.blocks
        for block in lower:
            states = block(states, pairs)
        if not last:
            return top(states, pairs)[: len(x)].to(x.dtype)
        pairs = pairs_across(np.arange(len(batch)), batch.sequences, self.heads, x.device)
        asking = round_rows(states.index_select(0, batch.last_rows))
        return top(states, pairs, asking)[: len(batch)].to(x.dtype)


class Cache(NamedTuple):
    """Keys and values that are kept from step to step, and those that each query now reads."""

    keys: Tensor
    values: Tensor
    pairs: Pairs


class DecoderBlock(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads, dropout)
        self.residual = Residual(width, dropout)
        self.cross = CrossAttention(width, heads, dropout)
        self.cross_residual = Residual(width, dropout)
        self.feed_forward = FeedForward(width, hidden, dropout)

    def forward(self, x: Tensor, own: Pairs, memory: Tensor, across: Pairs) -> Tensor:
        x = self.residual(x, self.attention(x, own))
        return self.feed_forward(self.cross_residual(x, self.cross(x, memory, across)))

    def step(self, x: Tensor, own: Cache, slots: Tensor, memory: Cache) -> Tensor:
        """One new row for each sequence. Its key and value are written to `slots` of `own`."""
        query, key, value = self.attention.project(x).chunk(3, 1)
        own.keys.index_copy_(0, slots, key.to(own.keys.dtype))
        own.values.index_copy_(0, slots, value.to(own.values.dtype))
        x = self.residual(x, self.attention.attend(query, *own))
        x = self.cross_residual(x, self.cross.attend(self.cross.query(x), *memory))
        return self.feed_forward(x)
