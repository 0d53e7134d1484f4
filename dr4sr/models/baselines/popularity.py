"""The same list for everyone: items by how often they occur."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.sequences import Ints, Sequences
from dr4sr.models.baselines.baseline import Baseline


class Popularity(Baseline):
    def __init__(self, item_count: int) -> None:
        self.item_count = item_count
        self.counts = torch.zeros(item_count)

    def fit(self, sequences: Sequences) -> None:
        counts = np.bincount(sequences.items, minlength=self.item_count)
        self.counts = torch.from_numpy(counts).float()

    def state_dict(self) -> dict[str, Tensor]:
        return {"counts": self.counts}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.counts = state["counts"]

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        return torch.empty(len(histories), 0)

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        return (self.counts if items is None else self.counts[items]).repeat(len(queries), 1)
