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
        """The event types and the items' categories, which few stages read."""
        dataset = self._dataset
        return digest(dataset.events, dataset.event_types, dataset.catalogue.categories)

    @cached_property
    def whole(self) -> str:
        dataset, catalogue = self._dataset, self._dataset.catalogue
        texts = dataset.name, dataset.notes, catalogue.names, catalogue.category_names
        return digest(self.split, self.side, dataset.whole, dataset.users.fingerprint(), texts)
