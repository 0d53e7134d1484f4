"""Short digests of what a stage reads from a dataset, so that it reruns only when that changes."""

import hashlib
import json
from functools import cached_property
from typing import Any

import numpy as np

from dr4sr.data.dataset import Dataset
from dr4sr.data.sequences import Sequences


def digest(*parts: Any) -> str:
    """Of arrays, sequences and JSON values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            part = hashlib.sha256(np.ascontiguousarray(part).data).hexdigest()
        state.update(json.dumps(part, default=Sequences.fingerprint).encode())
    return state.hexdigest()[:16]


class Fingerprints:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    @cached_property
    def train(self) -> str:
        return digest(self._dataset.items.fingerprint(), self._dataset.train)

    @cached_property
    def split(self) -> str:
        """The training data and the held-out questions."""
        dataset = self._dataset
        parts = [(h.users, h.histories, h.targets) for h in (dataset.validation, dataset.test)]
        return digest(self.train, *parts[0], *parts[1], dataset.mask_history)

    @cached_property
    def side(self) -> str:
        """What few stages read: the training rows' event types and times, and the categories."""
        dataset = self._dataset
        side = dataset.side_data
        return digest(side.events, side.event_types, side.categories, side.times, side.later_items)

    @cached_property
    def whole(self) -> str:
        dataset = self._dataset.with_later_items()
        texts = dataset.name, dataset.notes, *vars(dataset.catalogue).values()
        names = dataset.users.fingerprint(), dataset.items.fingerprint(), dataset.event_types
        return digest(self.split, dataset.whole, dataset.events, dataset.times, names, texts)
