"""The regenerator: a Transformer that writes a sequence's patterns from K memories of it."""

import numpy as np
import torch
from torch import Tensor, nn

from dr4sr.config.schema import MAX_ALPHA, RegeneratorConfig
from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Sequences
from dr4sr.models.model import ItemTable
from dr4sr.nn.attention import init_xavier
from dr4sr.nn.blocks import DecoderBlock, Transformer, initialise
from dr4sr.nn.dropout import Dropout
from dr4sr.nn.pairs import pairs_across, pairs_among
from dr4sr.nn.rounding import autocast_dtype, round_rows


def with_token(sequences: Sequences, token: int, at_start: bool) -> Sequences:
    places = sequences.offsets[:-1] if at_start else sequences.offsets[1:]
    return Sequences.from_lengths(np.insert(sequences.items, places, token), sequences.lengths + 1)


class Promoter(nn.Module):
    """The diversity promoter: it reads the target pattern and says which memory should write it."""

    def __init__(self, config: RegeneratorConfig) -> None:
        super().__init__()
        width = config.width
        self.encoder = _encoder(config)
        self.head = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, config.memories)
        )

    def forward(self, x: Tensor, patterns: Batch) -> Tensor:
        states = self.encoder(x, patterns)
        sums = states.new_zeros(len(patterns), x.shape[1]).index_add(0, patterns.owners, states)
        return self.head(sums / patterns.lengths[:, None]).to(x.dtype)


class Regenerator(nn.Module):
    """A source ends with the `end` token, and what the decoder writes begins with `start`."""

    def __init__(self, item_count: int, max_length: int, config: RegeneratorConfig) -> None:
        super().__init__()
        width, wide = config.width, config.width * config.memories
        self.config = config
        self.end, self.start = item_count, item_count + 1
        self.items = nn.Embedding(item_count + 2, width)
        self.positions = nn.Embedding(max(max_length, MAX_ALPHA) + 1, width)
        self.dropout = Dropout(config.dropout)
        self.encoder = _encoder(config)
        self.to_memories = nn.Sequential(nn.Linear(width, wide), nn.ReLU(), nn.Linear(wide, wide))
        self.promoter = Promoter(config) if config.memories > 1 else None
        self.decoder = nn.ModuleList(
            DecoderBlock(width, config.heads, config.hidden, config.dropout)
            for _ in range(config.layers)
        )
        initialise(self)
        if config.attention_init == "xavier":
            init_xavier(self)

    def table(self) -> ItemTable:
        """The item embeddings, which are also the output layer."""
        return ItemTable(self.items.weight, self.items.sparse)

    def placed(self, vectors: Tensor, positions: Tensor) -> Tensor:
        return self.dropout(vectors + self.positions.weight.index_select(0, positions))

    def memories(self, vectors: Tensor, sources: Batch) -> Tensor:
        """[T, K, width], from the sources' item vectors."""
        states = self.encoder(self.placed(vectors, sources.positions), sources)
        memories = self.to_memories(round_rows(states))[: len(states)]
        return memories.unflatten(1, (self.config.memories, -1))

    def decode(self, x: Tensor, written: Sequences, memory: Tensor, read: Sequences) -> Tensor:
        """The decoder's states for all rows at once, as in training. Their count is rounded up."""
        own = pairs_among(written, True, self.config.heads, x.device)
        across = pairs_across(written.owners, read, self.config.heads, x.device)
        states, memory = (round_rows(rows.to(autocast_dtype(x))) for rows in (x, memory))
        for block in self.decoder:
            states = block(states, own, memory, across)
        return states.to(x.dtype)

    @torch.no_grad()
    def start_from(self, embeddings: Tensor) -> None:
        self.items.weight[: self.end] = embeddings


def _encoder(config: RegeneratorConfig) -> Transformer:
    return Transformer(
        config.width, config.layers, config.heads, config.hidden, config.dropout, causal=False
    )
