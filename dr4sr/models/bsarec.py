"""BSARec (Shin et al., 2024): self-attention beside a filter that rescales high frequencies.

Here a row's filter reads earlier rows alone and padding is zero, so one pass trains every prefix.
"""

import torch
from torch import Tensor, nn

from dr4sr.config.bounds import Count, Rate, Share
from dr4sr.data.batch import Batch
from dr4sr.models.encoder import Encoder
from dr4sr.nn.blocks import EncoderBlock, Residual, initialise
from dr4sr.nn.dropout import Dropout
from dr4sr.nn.pairs import Pairs, pairs_among
from dr4sr.nn.rounding import round_rows


def low_pass(length: int, frequencies: int) -> Tensor:
    """By lag, the taps of the projection onto the lowest Fourier components."""
    return torch.fft.irfft((torch.arange(length // 2 + 1) <= frequencies // 2).float(), length)


class FrequencyBlock(EncoderBlock):
    def __init__(self, width: int, heads: int, hidden: int, dropout: float, alpha: float) -> None:
        super().__init__(width, heads, hidden, dropout)
        self.alpha, self.filtered = alpha, Residual(width, dropout)
        self.sqrt_beta = nn.Parameter(torch.randn(width))

    def mix(self, x: Tensor, low: Tensor, pairs: Pairs) -> Tensor:
        filtered = self.filtered(x, low + self.sqrt_beta.square() * (x - low))
        attended = self.residual(x, self.attention(x, pairs))
        return self.feed_forward(torch.lerp(attended, filtered, self.alpha))


class BSARec(Encoder):
    """`alpha` is the filter's share, and `frequencies` the paper's c."""

    low_pass: Tensor

    def __init__(
        self,
        width: int,
        max_length: int,
        alpha: Share = 0.7,
        frequencies: Count = 5,
        layers: Count = 2,
        heads: Count = 1,
        hidden: Count = 256,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        self.positions, self.norm = nn.Embedding(max_length, width), nn.LayerNorm(width, eps=1e-12)
        self.dropout = Dropout(dropout)
        self.heads = heads
        self.blocks = nn.ModuleList(
            FrequencyBlock(width, heads, hidden, dropout, alpha) for _ in range(layers)
        )
        self.register_buffer("low_pass", low_pass(max_length, frequencies), persistent=False)
        initialise(self)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        pairs, count = pairs_among(batch.sequences, True, self.heads, x.device), len(x)
        x = round_rows(self.dropout(self.norm(x + self.positions(batch.positions))))
        taps = pairs.masked(pairs.by_lag(self.low_pass))
        for block in self.blocks:
            assert isinstance(block, FrequencyBlock)
            x = block.mix(x, pairs.sums(taps, x).to(x.dtype), pairs)
        return x[:count]
