"""FMLP-Rec (Zhou et al., 2022): learned circular filters over left-padded positions."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.config.bounds import Count, Rate
from dr4sr.data.batch import Batch
from dr4sr.models.encoder import Encoder
from dr4sr.nn.blocks import Residual, initialise
from dr4sr.nn.dropout import Dropout
from dr4sr.nn.rounding import autocast_dtype, round_rows

# A CPU works through this many padded rows at a time, so that they stay in its cache.
_ROWS_AT_ONCE = 3200
# oneDNN compiles a kernel for each shape, so sequences come in multiples of this.
_SEQUENCE_MULTIPLE = 8


class _Transpose(torch.autograd.Function):
    """A transposed copy. Gradients are copied too, which keeps both passes on torch's fast path."""

    @staticmethod
    def forward(_: object, x: Tensor) -> Tensor:
        return x.contiguous().T.clone(memory_format=torch.contiguous_format)

    @staticmethod
    def backward(_: object, gradient: Tensor) -> Tensor:
        return _Transpose.apply(gradient)


class FilterBlock(nn.Module):
    def __init__(self, width: int, length: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.length = length
        # The real and imaginary part of each frequency's gain, for each channel.
        self.spectrum = nn.Parameter(0.02 * torch.randn(length // 2 + 1, width, 2))
        self.filtered = Residual(width, dropout)
        self.expand = nn.Linear(width, hidden)
        self.contract = nn.Linear(hidden, width)
        self.residual = Residual(width, dropout)

    def taps(self) -> Tensor:
        """[lag, width]. Multiplying by the spectrum is circular convolution with these."""
        return torch.fft.irfft(torch.view_as_complex(self.spectrum), self.length, dim=0)

    def circulant(self) -> Tensor:
        """[width, from, to]: the filter of each channel as a matrix."""
        taps = self.taps().T
        return torch.cat([taps[:, 1:], taps], 1).unfold(1, self.length, 1).flip(1)

    def forward(self, x: Tensor, circulant: Tensor) -> Tensor:
        """[sequences × length, width] to the same."""
        channels = _Transpose.apply(x).unflatten(1, (-1, self.length))
        return self.finish(x, _Transpose.apply(torch.bmm(channels, circulant).flatten(1)))

    def finish(self, x: Tensor, filtered: Tensor) -> Tensor:
        x = self.filtered(x, filtered)
        return self.residual(x, self.contract(F.gelu(self.expand(x))))


class FMLP(Encoder):
    """Padding takes part as in the original: it has a position, and the filters write to it."""

    causal = False

    def __init__(
        self,
        width: int,
        max_length: int,
        layers: Count = 2,
        hidden: Count = 256,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        self.length = max_length
        self.positions = nn.Embedding(max_length, width)
        self.norm = nn.LayerNorm(width, eps=1e-12)
        self.dropout = Dropout(dropout)
        self.blocks = nn.ModuleList(
            FilterBlock(width, max_length, hidden, dropout) for _ in range(layers)
        )
        initialise(self)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        padded = torch.cat(self._through(self._layers, x, batch))
        return padded.flatten(0, 1).index_select(0, self._slots(batch)).to(x.dtype)

    def last(self, x: Tensor, batch: Batch) -> Tensor:
        """The top filter is a weighted sum at the last position, where alone the rest runs."""
        *lower, top = self._layers
        weights, parts = top.taps().flip(0).to(autocast_dtype(x)), self._through(lower, x, batch)
        ends = round_rows(torch.cat([part[:, -1] for part in parts]))
        filtered = round_rows(torch.cat([(part * weights).sum(1) for part in parts]))
        return top.finish(ends, filtered)[: len(batch)].to(x.dtype)

    @property
    def _layers(self) -> list[FilterBlock]:
        return cast(list[FilterBlock], list(self.blocks))

    def _slots(self, batch: Batch) -> Tensor:
        """Each row's place among the padded rows."""
        sequences = batch.sequences
        return batch.tensor((sequences.owners + 1) * self.length - 1 - sequences.remaining)

    def _through(self, blocks: list[FilterBlock], x: Tensor, batch: Batch) -> list[Tensor]:
        """The blocks' outputs in parts of [sequences, length, width], with spare sequences last."""
        slots, positions = self._slots(batch), self.positions.weight
        x, blank = (
            self.norm(x + positions.index_select(0, slots % self.length)),
            self.norm(positions),
        )
        dtype = autocast_dtype(x)
        x, blank = x.to(dtype), blank.to(dtype)
        circulants = [block.circulant().to(dtype).contiguous() for block in blocks]
        count = len(batch) + -len(batch) % _SEQUENCE_MULTIPLE
        size = max(_ROWS_AT_ONCE // self.length // _SEQUENCE_MULTIPLE, 1) * _SEQUENCE_MULTIPLE
        starts = range(0, count, size if x.is_cpu else count)
        cuts = batch.sequences.offsets[starts[1:]].tolist()
        pieces = zip(starts, x.tensor_split(cuts), slots.tensor_split(cuts), strict=True)
        parts = []
        for start, rows, places in pieces:
            part = blank.repeat(min(starts.step, count - start), 1)
            part = self.dropout(part.index_copy_(0, places - start * self.length, rows))
            for block, circulant in zip(blocks, circulants, strict=True):
                part = block(part, circulant)
            parts.append(part.unflatten(0, (-1, self.length)))
        return parts
