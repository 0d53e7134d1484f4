"""Multi-head attention over ragged rows."""

import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.errors import UserError
from dr4sr.nn.dropout import Dropout
from dr4sr.nn.pairs import Pairs


def check_heads(width: int, heads: int) -> None:
    if width % heads:
        raise UserError(f"A width of {width} cannot be split among {heads} attention heads.")


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        check_heads(width, heads)
        self.scale = (width // heads) ** -0.5
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(width, width)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, pairs: Pairs) -> Tensor:
        weights = pairs.softmax(pairs.dots(query * self.scale, key))
        return self.output(pairs.sums(self.dropout(weights), value))


def init_xavier(module: nn.Module) -> None:
    """Start each attention's query, key and value as torch does: one joint Xavier matrix."""
    for attention in module.modules():
        if isinstance(attention, _Attention):
            bound = (6 / (4 * attention.output.in_features)) ** 0.5
            for layer in attention.children():
                if isinstance(layer, nn.Linear) and layer is not attention.output:
                    nn.init.uniform_(layer.weight, -bound, bound)


class SelfAttention(_Attention):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.project = nn.Linear(width, 3 * width)

    def forward(self, x: Tensor, pairs: Pairs, asking: Tensor | None = None) -> Tensor:
        """From every row of `x`, or only from the rows `asking`."""
        if asking is None:
            query, key, value = self.project(x).chunk(3, 1)
        else:
            weight, bias, width = self.project.weight, self.project.bias, x.shape[1]
            query = F.linear(asking, weight[:width], bias[:width])
            key, value = F.linear(x, weight[width:], bias[width:]).chunk(2, 1)
        return self.attend(query, key, value, pairs)


class CrossAttention(_Attention):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)

    def forward(self, x: Tensor, memory: Tensor, pairs: Pairs) -> Tensor:
        key, value = self.key_value(memory).chunk(2, 1)
        return self.attend(self.query(x), key, value, pairs)
