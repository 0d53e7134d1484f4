"""Sequential rules (Ludewig and Jannach, 2018): what followed the last few items, and how soon."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from dr4sr.config.bounds import Bounds, NonNegative, Share
from dr4sr.data.pair_counts import pair_counts
from dr4sr.data.sequences import Ints, Sequences, offsets_of
from dr4sr.models.baselines.baseline import Baseline
from dr4sr.models.baselines.popularity import Popularity
from dr4sr.nn.sparse import rows_of

Few = Annotated[int, Bounds(1, 100)]
# Popularity adds at most this much, to order the items that the rules tie on or do not reach.
_BACKOFF = 1e-3
_ABSENT = -1


class Rules(Baseline):
    """A query is the last `recent` items, the latest first."""

    def __init__(
        self,
        item_count: int,
        window: Few = 10,
        decay: NonNegative = 1.0,
        recent: Few = 10,
        recency: Share = 0.6,
    ) -> None:
        self.item_count, self.window, self.decay = item_count, window, decay
        self.recent, self.recency = recent, recency
        self.popularity = Popularity(item_count)
        self.pairs = csr_array((item_count, item_count), dtype=np.float32)

    def fit(self, sequences: Sequences) -> None:
        self.pairs = pair_counts(sequences, self.item_count, self.window, self.decay)
        self.popularity.fit(sequences)

    def state_dict(self) -> dict[str, Tensor]:
        offsets, columns, values = rows_of(self.pairs)
        return self.popularity.state_dict() | {
            "offsets": offsets,
            "columns": columns,
            "values": values,
        }

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        parts = tuple(state[name].numpy() for name in ("values", "columns", "offsets"))
        self.pairs = csr_array(parts, self.pairs.shape)
        self.popularity.load_state_dict(state)

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        last = histories.tail(self.recent)
        queries = np.full((len(last), self.recent), _ABSENT)
        queries[last.owners, last.remaining] = last.items
        return torch.from_numpy(queries)

    def votes(self, queries: Tensor, items: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """The row, column and value of each cell of the scores that some rule reaches."""
        last = queries.cpu().numpy()
        known, index = last != _ABSENT, self.pairs.indices.dtype
        weights = (self.recency ** np.nonzero(known)[1]).astype(np.float32)
        # With wider indices than the table's, SciPy would copy the table at each call.
        parts = weights, last[known].astype(index), offsets_of(known.sum(1)).astype(index)
        votes = csr_array(parts, (len(last), self.item_count)) @ self.pairs
        cells = (votes if items is None else votes[:, items.cpu().numpy()]).tocoo()
        rows, columns = (torch.from_numpy(indices).long() for indices in cells.coords)
        return rows, columns, torch.from_numpy(cells.data)

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        counts = self.popularity.counts
        backoff = (counts if items is None else counts[items]) * (_BACKOFF / counts.max().clamp(1))
        scores = backoff.repeat(len(queries), 1)
        rows, columns, values = self.votes(queries, items)
        scores[rows, columns] += values
        return scores
