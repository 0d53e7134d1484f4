"""Multi-head attention over packed ragged rows, from operators that have a second derivative."""

import torch
from torch import Tensor, nn

from dr4sr.errors import UserError
from dr4sr.nn.dropout import Dropout
from dr4sr.nn.packing import Packing


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        if width % heads:
            raise UserError(f"A width of {width} cannot be split among {heads} attention heads.")
        self.heads = heads
        self.scale = (width // heads) ** -0.5
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(width, width)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        scores = torch.bmm(query, key.mT).view(self.heads, *bias.shape)
        weights = torch.add(bias, scores, alpha=self.scale).flatten(0, 1).softmax(-1)
        return torch.bmm(self.dropout(weights.to(value.dtype)), value)

    def attend_once(self, query: Tensor, cache: Tensor, bias: Tensor | None = None) -> Tensor:
        """One query [n, width] each over cached keys and values [n, length, 2 × width]."""
        key, value = cache.unflatten(2, (2, self.heads, -1)).unbind(2)
        scores = (query.unflatten(1, (1, self.heads, -1)) * key).sum(-1) * self.scale
        weights = (scores if bias is None else scores + bias[:, :, None]).softmax(1)
        return self.output((weights[..., None] * value).sum(1).flatten(1))


def init_xavier(module: nn.Module) -> None:
    """Start each attention's query, key and value as torch does: one joint Xavier matrix."""
    for attention in module.modules():
        if isinstance(attention, _Attention):
            bound = (6 / (4 * attention.output.in_features)) ** 0.5
            for layer in attention.children():
                if isinstance(layer, nn.Linear) and layer is not attention.output:
                    nn.init.uniform_(layer.weight, -bound, bound)


class SelfAttention(_Attention):
    def __init__(self, width: int, heads: int, dropout: float, causal: bool) -> None:
        super().__init__(width, heads, dropout)
        self.causal = causal
        self.project = nn.Linear(width, 3 * width)

    def forward(self, x: Tensor, packing: Packing, rows: Tensor | None = None) -> Tensor:
        """Attend from every row, and return all of them or only `rows`."""
        biases = packing.causal_biases if self.causal else packing.full_biases
        groups = zip(packing.keys.pack(self.project(x), 3, self.heads), biases, strict=True)
        mixed = [self._attend(query, key, value, bias) for (query, key, value), bias in groups]
        merged = packing.queries.unpack(mixed, len(x), self.heads)
        return self.output(merged if rows is None else merged[rows])


class CrossAttention(_Attention):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)

    def forward(self, x: Tensor, memory: Tensor, packing: Packing) -> Tensor:
        groups = zip(
            packing.queries.pack(self.query(x), 1, self.heads),
            packing.keys.pack(self.key_value(memory), 2, self.heads),
            packing.full_biases,
            strict=True,
        )
        mixed = [self._attend(query, key, value, bias) for (query,), (key, value), bias in groups]
        return self.output(packing.queries.unpack(mixed, len(x), self.heads))
