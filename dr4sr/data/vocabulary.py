"""The user's ids, kept as text, to dense indices and back."""

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dr4sr.data.sequences import Ints

UNKNOWN = -1


class Vocabulary:
    """Index `i` stands for `ids[i]`. There is no padding id."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = np.array(list(ids), dtype=object)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.ids, dtype=object)

    def encode(self, ids: Iterable[str]) -> Ints:
        """Each id's index, or `UNKNOWN`."""
        return self._index.get_indexer(pd.Index(list(ids), dtype=object)).astype(np.int64)

    def decode(self, indices: ArrayLike) -> list[str]:
        return self.ids[np.asarray(indices, dtype=np.int64)].tolist()

    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.ids.tolist()).encode()).hexdigest()[:16]
