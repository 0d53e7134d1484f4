"""The paper's networks from stock torch modules."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.nn.rounding import autocast_dtype

LENGTH, WIDTH, MEMORIES = 50, 64, 5


def _layer(kind: type, hidden: int) -> nn.Module:
    return kind(WIDTH, 2, hidden, 0.5, "gelu", 1e-12, batch_first=True)


def _encoder(hidden: int) -> nn.Module:
    return nn.TransformerEncoder(_layer(nn.TransformerEncoderLayer, hidden), 2)


def _future(tokens: Tensor) -> Tensor:
    length = tokens.shape[1]
    return tokens.new_ones(length, length, dtype=torch.bool).triu(1)


def _heads(x: Tensor) -> list[Tensor]:
    return [part.unflatten(2, (2, -1)).transpose(1, 2) for part in x.split(WIDTH, 2)]


def _attend(*arguments: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(*arguments).transpose(1, 2).flatten(2)


def _initialise(network: nn.Module) -> None:
    for name, parameter in network.named_parameters():
        if "norm" not in name:
            nn.init.normal_(parameter, std=0.02) if parameter.dim() > 1 else nn.init.zeros_(
                parameter
            )


class _Embedded(nn.Module):
    def __init__(self, tokens: int, positions: int) -> None:
        super().__init__()
        self.items = nn.Embedding(tokens, WIDTH)
        self.positions = nn.Embedding(positions, WIDTH)
        self.dropout = nn.Dropout(0.5)

    def embed(self, tokens: Tensor) -> Tensor:
        x = self.dropout(self.items(tokens) + self.positions.weight[: tokens.shape[1]])
        return x.to(autocast_dtype(x))


class PlainSASRec(_Embedded):
    """Padding is on the right, where the causal mask already hides it."""

    def __init__(self, item_count: int) -> None:
        super().__init__(item_count, LENGTH)
        self.transformer = _encoder(128)
        _initialise(self)

    def forward(self, items: Tensor) -> Tensor:
        return self.transformer(self.embed(items), _future(items), is_causal=True)


class PlainRegenerator(_Embedded):
    def __init__(self, item_count: int) -> None:
        super().__init__(item_count + 2, LENGTH + 1)
        self.end, self.start = item_count, item_count + 1
        wide = WIDTH * MEMORIES
        self.encoder, self.pattern_encoder = _encoder(256), _encoder(256)
        self.to_memories = nn.Sequential(nn.Linear(WIDTH, wide), nn.ReLU(), nn.Linear(wide, wide))
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, MEMORIES))
        self.decoder = nn.TransformerDecoder(_layer(nn.TransformerDecoderLayer, 256), 2)
        _initialise(self)

    def memories(self, sources: Tensor, absent: Tensor | None) -> Tensor:
        states = self.encoder(self.embed(sources), src_key_padding_mask=absent)
        return self.to_memories(states).unflatten(2, (MEMORIES, WIDTH))

    def mixture(self, patterns: Tensor, real: Tensor, temperature: float) -> Tensor:
        states = self.pattern_encoder(self.embed(patterns), src_key_padding_mask=~real)
        means = (states * real[:, :, None]).sum(1) / real.sum(1, keepdim=True)
        return F.gumbel_softmax(self.head(means), tau=temperature)

    def states(self, written: Tensor, memory: Tensor, absent: Tensor | None) -> Tensor:
        future = _future(written)
        return self.decoder(self.embed(written), memory, future, memory_key_padding_mask=absent)

    def caches(self, memory: Tensor) -> list[list[Tensor]]:
        """For each layer: the memory's keys and values, and then those of what is written."""
        found = []
        for layer in self.decoder.layers:
            cross = layer.multihead_attn
            keys, values = _heads(
                F.linear(memory, cross.in_proj_weight[WIDTH:], cross.in_proj_bias[WIDTH:])
            )
            found.append([keys, values, keys[:, :, :0], values[:, :, :0]])
        return found

    def step(self, tokens: Tensor, place: int, caches: list[list[Tensor]], real: Tensor) -> Tensor:
        x = (self.items(tokens) + self.positions.weight[place])[:, None]
        for layer, cache in zip(self.decoder.layers, caches, strict=True):
            own, cross = layer.self_attn, layer.multihead_attn
            query, *new = _heads(F.linear(x, own.in_proj_weight, own.in_proj_bias))
            cache[2:] = [torch.cat(pair, 2) for pair in zip(cache[2:], new, strict=True)]
            x = layer.norm1(x + own.out_proj(_attend(query, *cache[2:])))
            (query,) = _heads(F.linear(x, cross.in_proj_weight[:WIDTH], cross.in_proj_bias[:WIDTH]))
            x = layer.norm2(x + cross.out_proj(_attend(query, *cache[:2], real[:, None, None])))
            x = layer.norm3(x + layer.linear2(F.gelu(layer.linear1(x))))
        return x[:, 0]

    def logits(self, states: Tensor) -> Tensor:
        return states @ self.items.weight[: self.start].T


def borrow(plain: nn.Module, ours: dict[str, Tensor]) -> None:
    """Load the parameters of dr4sr's network of the same shape."""
    weights = {}
    for name, value in ours.items():
        in_decoder = name.startswith("decoder.")
        if ".cross.key_value." in name:
            continue
        if ".cross.query." in name:
            value = torch.cat([value, ours[name.replace("query", "key_value")]])
        for old, new in {
            "encoder.positions": "positions",
            "encoder.transformer": "transformer",
            "promoter.encoder": "pattern_encoder",
            "promoter.head": "head",
            "decoder.": "decoder.layers.",
            "blocks": "layers",
            "attention.project.": "self_attn.in_proj_",
            "attention.output": "self_attn.out_proj",
            "cross.query.": "multihead_attn.in_proj_",
            "cross.output": "multihead_attn.out_proj",
            "feed_forward.expand": "linear1",
            "feed_forward.contract": "linear2",
            "feed_forward.residual.norm": "norm3" if in_decoder else "norm2",
            "cross_residual.norm": "norm2",
            "residual.norm": "norm1",
        }.items():
            name = name.replace(old, new)
        weights[name] = value
    plain.load_state_dict(weights)
