"""Models that learn a vector for each user, and ignore the order of a history."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from dr4sr.data.batch import Batch
from dr4sr.data.examples import Examples
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.models.encoder import Encoder
from dr4sr.models.model import ItemTable, Model, prefix_means
from dr4sr.models.similarity import Similarity
from dr4sr.nn.blocks import initialise


class PrefixMean(Encoder):
    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        return prefix_means(x, batch)


class UserModel(Model):
    """A sequence without a trained user is represented by the mean of its prefix."""

    own_similarity = True
    trained: Tensor

    def __init__(
        self, item_count: int, user_count: int, width: int, max_length: int, similarity: Similarity
    ) -> None:
        super().__init__(item_count, width, max_length, PrefixMean(), similarity)
        self.users = nn.Embedding(user_count, width)
        initialise(self.users)
        self.register_buffer("trained", torch.ones(user_count, dtype=torch.bool))
        self._on_host: np.ndarray | None = None
        self.register_load_state_dict_post_hook(lambda model, _: setattr(model, "_on_host", None))

    def observe(self, draw: Callable[[], UserSequences]) -> None:
        users = draw().users
        self.trained.fill_(False)[torch.from_numpy(users[users >= 0])] = True
        self._on_host = self.trained.cpu().numpy()

    def embeddings(self) -> list[nn.Embedding]:
        return [self.items, self.users]

    def user_vectors(self) -> Tensor:
        return self.users.weight

    def trained_users(self, batch: Batch) -> Ints:
        """Each sequence's user, or -1 if that user has no trained vector."""
        if batch.users is None:
            return np.full(len(batch), -1)
        users = np.where(batch.users < len(self.trained), batch.users, -1)
        if self._on_host is None:  # Reading it from a GPU at each step would make that wait.
            self._on_host = self.trained.cpu().numpy()
        return np.where(self._on_host[users], users, -1)

    def by_user(
        self, batch: Batch, lookup: Callable[[Tensor], Tensor], fallback: Callable[[], Tensor]
    ) -> Tensor:
        """[T, d]: `lookup` of each row's user, or the row's `fallback` for an untrained user."""
        users = self.trained_users(batch)
        vectors = lookup(batch.tensor(users.clip(0))).index_select(0, batch.owners)
        if (users >= 0).all():
            return vectors
        return torch.where(batch.tensor(users >= 0)[batch.owners, None], vectors, fallback())

    def completed(self, batch: Batch) -> Batch:
        """A user's first item is a target too, at a new row before the others."""
        sequences, examples = batch.sequences, batch.examples
        known = self.trained_users(batch) >= 0
        starts, shifts = sequences.offsets[:-1][known], np.cumsum(known)
        items = np.insert(sequences.items, starts, sequences.items[starts])
        longer = Sequences.from_lengths(items, sequences.lengths + known)
        owners = sequences.owners[examples.rows]
        # It has the weight and the source of its sequence's first example.
        template = examples.take(np.unique(owners, return_index=True)[1][known])
        first = replace(template, rows=longer.offsets[:-1][known], targets=sequences.items[starts])
        later = replace(examples, rows=examples.rows + shifts[owners])
        return replace(batch, sequences=longer, examples=Examples.concatenate([first, later]))

    def queries(self, batch: Batch, table: ItemTable) -> Tensor:
        return self.by_user(batch, self.users, lambda: self.encoder(table(batch.items), batch))

    def last_states(self, batch: Batch) -> Tensor:
        return self.queries(batch, self.table())[batch.last_rows]
