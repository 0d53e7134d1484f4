"""The same list for everyone: items by how often they occur, lately if the log has times."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dr4sr.config.bounds import Positive
from dr4sr.data.dataset import SideData
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.evaluation.ranking import Validation
from dr4sr.models.baselines.baseline import Baseline

# The longest is as good as no decay.
HALF_LIVES = (100.0, 0.3, 0.1, 0.03, 0.01)


class Popularity(Baseline):
    """An event counts half as much after a `half_life` share of the training events has passed."""

    def __init__(
        self,
        item_count: int,
        histories: Sequences | None = None,
        side_data: SideData = SideData(),
        half_life: Positive | None = None,
    ) -> None:
        self.item_count, self.half_life = item_count, half_life
        self.counts = torch.zeros(item_count)
        self._timed = None if side_data.times is None else histories
        self._times = side_data.times

    def fit(self, sequences: Sequences) -> None:
        weights = None
        if sequences is not self._timed:  # Only the real histories have times.
            self._timed = None
        elif self.half_life and self._times is not None:
            ages = 1 - np.searchsorted(np.sort(self._times), self._times, "right") / len(
                self._times
            )
            weights = 0.5 ** (ages / self.half_life)
        self.counts = torch.from_numpy(
            np.bincount(sequences.items, weights, self.item_count)
        ).float()

    def tune(self, validation: Validation) -> dict[str, Any]:
        if (
            (histories := self._timed) is None
            or self.half_life
            or not len(validation.held_out.targets)
        ):
            return {}
        scores = {}
        for half_life in HALF_LIVES:
            self.half_life = half_life
            self.fit(histories)
            scores[half_life] = validation.score(self)
        self.half_life = max(scores, key=scores.__getitem__)
        self.fit(histories)
        return {"half_life": self.half_life}

    def state_dict(self) -> dict[str, Tensor]:
        return {"counts": self.counts}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.counts = state["counts"]

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        return torch.empty(len(histories), 0)

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        return (self.counts if items is None else self.counts[items]).repeat(len(queries), 1)
