"""A target model: item embeddings, an encoder and a similarity."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.traced import Traced
from dr4sr.models.encoder import Encoder
from dr4sr.models.similarity import Similarity
from dr4sr.nn.blocks import initialise


@dataclass(frozen=True)
class ItemTable:
    """The items' vectors for one step. A sparse table gives gradients to the rows used alone."""

    vectors: Tensor
    sparse: bool = False

    def __len__(self) -> int:
        return len(self.vectors)

    def __call__(self, items: Tensor) -> Tensor:
        if self.sparse:
            return F.embedding(items, self.vectors, sparse=True)
        return self.vectors.index_select(0, items.flatten()).unflatten(0, items.shape)


class Model(nn.Module):
    """What the trainer trains and the evaluator scores."""

    # Set to False if a step reads every item's embedding, so that their gradient is never sparse.
    lazy_updates: ClassVar[bool] = True

    def __init__(
        self, item_count: int, width: int, max_length: int, encoder: Encoder, similarity: Similarity
    ) -> None:
        super().__init__()
        self.item_count, self.width, self.max_length = item_count, width, max_length
        self.items = nn.Embedding(item_count, width)
        initialise(self.items)
        self.encoder = encoder
        self.similarity = similarity

    @property
    def device(self) -> torch.device:
        return self.items.weight.device

    def observe(self, draw: Callable[[], Traced]) -> None:
        """Called before training. `draw` gives an epoch of the variant's sequences.

        It is not called on loading, so what scoring needs from it belongs in the `state_dict`.
        """

    def table(self) -> ItemTable:
        return ItemTable(self.items.weight, self.items.sparse)

    def queries(self, batch: Batch, table: ItemTable) -> Tensor:
        """[T, d]: for each row that has an example, the query of the prefix that ends there."""
        if self.encoder.causal:
            return self.encoder(table(batch.items), batch)
        rows = np.unique(batch.examples.rows)
        prefixes = batch.prefixes(rows)
        last = self.encoder.last(table(prefixes.items), prefixes)
        return last.new_zeros(len(batch.items), last.shape[1]).index_copy(
            0, batch.tensor(rows), last
        )

    def penalty(self, batch: Batch, table: ItemTable) -> Tensor | float:
        """A term of the model's own, added to the loss of a step."""
        return 0.0

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        batch = Batch(histories.tail(self.max_length), users, device=self.device)
        return self.encoder.last(self.table()(batch.items), batch)

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        table = self.table()
        return self.similarity.table(queries, table.vectors if items is None else table(items))
