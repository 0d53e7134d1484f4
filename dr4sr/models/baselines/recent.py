"""The user's own items, the latest first, and then the popular ones."""

from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from dr4sr.config.bounds import Bounds
from dr4sr.data.dataset import SideData
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.models.baselines.popularity import Popularity


class Recent(Popularity):
    """It also lists items that training never saw. A query is the last `recent` items, or -1."""

    def __init__(
        self, item_count: int, side_data: SideData, recent: Annotated[int, Bounds(1, 2048)] = 200
    ) -> None:
        super().__init__(item_count + side_data.later_items)
        self.recent = recent

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        last = histories.tail(self.recent)
        queries = np.full((len(last), self.recent), -1)
        queries[last.owners, last.remaining] = last.items
        return torch.from_numpy(queries)

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        wanted, order = (torch.arange(self.item_count) if items is None else items).unique(
            return_inverse=True
        )
        scores = (self.counts[wanted] / (self.counts.max() + 1)).repeat(len(queries), 1)
        columns = torch.searchsorted(wanted, queries.contiguous()).clamp(max=len(wanted) - 1)
        recency = torch.arange(float(self.recent), 0, -1) * (wanted[columns] == queries)
        scores.scatter_reduce_(1, columns, recency, "amax")
        return scores if items is None else scores[:, order]
