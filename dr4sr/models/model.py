"""A target model: item embeddings, an encoder and a similarity."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.config.schema import Config
from dr4sr.data.batch import Batch
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.errors import UserError
from dr4sr.models.encoder import Encoder
from dr4sr.models.similarity import Similarity
from dr4sr.nn.blocks import initialise


@dataclass(frozen=True)
class ItemTable:
    """The items' vectors for one step. A sparse table gives gradients to the rows used alone."""

    vectors: Tensor
    sparse: bool = False
    # How much of a row is the item's own vector, if a similarity has added to it.
    width: int | None = None

    def __len__(self) -> int:
        return len(self.vectors)

    def __call__(self, items: Tensor) -> Tensor:
        if self.sparse:
            return F.embedding(items, self.vectors, sparse=True)
        return self.vectors.index_select(0, items.flatten()).unflatten(0, items.shape)

    def points(self, items: Tensor) -> Tensor:
        return self(items)[..., : self.width]


def prefix_means(x: Tensor, batch: Batch) -> Tensor:
    """[T, d]: the mean of each row and the rows before it in its sequence."""
    # In single precision, a row's mean would depend on the other sequences of its batch.
    sums = x.double().cumsum(0)
    rows = torch.arange(len(x), device=x.device)
    earlier = (sums - x).index_select(0, rows - batch.positions)
    return (sums - earlier).to(x.dtype) / (batch.positions[:, None] + 1)


class Model(nn.Module):
    """What the trainer trains and the evaluator scores."""

    # Set to False if a step reads every item's embedding, so that their gradient is never sparse.
    lazy_updates: ClassVar[bool] = True
    # True if it is built on each real user's history, so that no other variant can train it.
    original_only: ClassVar[bool] = False
    # True if `model.similarity` cannot replace the way that it scores.
    own_similarity: ClassVar[bool] = False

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

    @property
    def needs_times(self) -> bool:
        return self.encoder.needs_times

    @classmethod
    def pretraining(cls, config: Config) -> Config | None:
        """The settings of a model on the original data, whose parameters this one starts from."""
        return None

    def before_round(self, number: int) -> None:
        """Called at the start of each round of training."""

    def item_vectors(self) -> Tensor | None:
        return self.items.weight.detach()

    def observe(self, draw: Callable[[], UserSequences]) -> None:
        """Called before training. `draw` gives an epoch of the variant's sequences.

        It is not called on loading, so what scoring needs from it belongs in the `state_dict`.
        """

    def embeddings(self) -> list[nn.Embedding]:
        """The tables of points that the similarity compares."""
        return [self.items]

    def user_vectors(self) -> Tensor | None:
        return None

    def table(self) -> ItemTable:
        return ItemTable(self.items.weight, self.items.sparse)

    def similarity_items(self, table: ItemTable) -> ItemTable:
        """The items as the similarity takes them."""
        vectors = self.similarity.items(table.vectors, self.user_vectors())
        return ItemTable(vectors, table.sparse, self.width)

    def similarity_queries(self, states: Tensor, batch: Batch, table: ItemTable) -> Tensor:
        """The output of `queries` as the similarity takes it."""
        return self.similarity.queries(states, lambda: self.history_means(batch, table))

    def history_means(self, batch: Batch, table: ItemTable) -> Tensor:
        return prefix_means(table(batch.items), batch)

    def completed(self, batch: Batch) -> Batch:
        """A training batch with any examples that this model learns from beside the next items."""
        return batch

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
        return self.encoder.extra_loss(batch, table)

    def last_states(self, batch: Batch) -> Tensor:
        return self.encoder.last(self.table()(batch.items), batch)

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        if self.needs_times and histories.times is None:
            raise UserError("This model reads event times. Give the histories as a log with times.")
        return self.last_queries(Batch(histories.tail(self.max_length), users, device=self.device))

    def last_queries(self, batch: Batch) -> Tensor:
        return self.similarity.queries(
            self.last_states(batch),
            lambda: self.history_means(batch, self.table())[batch.last_rows],
        )

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        table = self.similarity_items(self.table())
        return self.similarity.table(queries, table.vectors if items is None else table(items))
