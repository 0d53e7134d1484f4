"""What a model is asked to predict: a query row, a target item, a weight and a source."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from dr4sr.data.sequences import Ints, Sequences

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Examples:
    """Example `e` says: after the prefix that ends at `rows[e]` comes `targets[e]`.

    A row may have any number of examples, so no loss or model shifts a sequence itself.
    """

    rows: Ints
    targets: Ints
    weights: Floats
    sources: Ints

    @classmethod
    def next_items(cls, sequences: Sequences, sources: Ints) -> Examples:
        """Every row but a sequence's last, with the item after it. `sources` is per sequence."""
        rows = np.flatnonzero(sequences.remaining > 0)
        weights = np.ones(len(rows), np.float32)
        return cls(rows, sequences.items[rows + 1], weights, sources[sequences.owners[rows]])

    @classmethod
    def concatenate(cls, parts: Sequence[Examples]) -> Examples:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: Ints | NDArray[np.bool_]) -> Examples:
        return Examples(*(getattr(self, field.name)[indices] for field in fields(self)))
