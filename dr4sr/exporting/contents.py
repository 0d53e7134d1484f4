"""What an export holds, as tables in the user's own ids. Each format lays them out its own way."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.data.dataset import Dataset, HeldOut
from dr4sr.data.provenance import NONE
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import chunk_bounds
from dr4sr.regeneration.frozen import Form, Frozen

# Written out, prefixes take the square of a sequence's length, so tables come in pieces.
_ITEMS_PER_PIECE = 1 << 20


@dataclass(frozen=True)
class Contents:
    train: Frozen
    # The split behind `train`, and whether `train` was made from its held-out items too.
    dataset: Dataset
    refitted: bool
    # The text of each user's and each item's id.
    users: pa.Array
    items: pa.Array
    personalized: bool
    max_length: int
    # Where the export will lie once it is whole.
    destination: Path

    @property
    def held_out(self) -> Mapping[str, HeldOut]:
        splits = {"validation": self.dataset.validation, "test": self.dataset.test}
        return {} if self.refitted else splits

    @property
    def weighted(self) -> bool:
        return bool((self.train.examples.weights != 1).any())

    def lists(self, sequences: Sequences) -> pa.Array:
        return pa.LargeListArray.from_arrays(sequences.offsets, self.items.take(sequences.items))

    def provenance(self, owners: Ints, sources: Ints) -> dict[str, pa.Array]:
        users, memories = self.train.pool.users[owners], self.train.pool.memories[owners]
        return {
            "user": self.users.take(pa.array(users, mask=users == NONE)),
            "source": pa.array(self.train.names).take(sources),
            "memory": pa.array(memories, mask=memories == NONE),
        }

    def rows(self, copies: bool = False) -> Iterator[pa.Table]:
        """One row per training example or, with `copies`, as many as its weight."""
        sequences, examples = self.train.pool.sequences, self.train.examples
        counts = examples.weights.astype(np.int64) if copies else np.ones(len(examples), np.int64)
        for piece in _pieces((sequences.positions[examples.rows] + 1) * counts):
            part = examples.take(np.repeat(piece, counts[piece]))
            owners = sequences.owners[part.rows]
            prefixes = sequences.cut(sequences.offsets[owners], sequences.positions[part.rows] + 1)
            origin = self.provenance(owners, part.sources)
            row = {"prefix": self.lists(prefixes), "target": self.items.take(part.targets)}
            yield pa.table({"user": origin["user"], **row, "weight": part.weights, **origin})

    def sequences(self) -> Iterator[pa.Table]:
        """One row per training sequence, with a weight for each item but the first."""
        for piece in _pieces(self.train.pool.sequences.lengths):
            part = self.train.take(piece)
            offsets = part.pool.sequences.offsets - np.arange(len(piece) + 1)
            columns = {
                "sequence": pa.array(np.char.add("seq-", (piece + 1).astype(str)), pa.string()),
                "items": self.lists(part.pool.sequences),
                "weights": pa.LargeListArray.from_arrays(offsets, part.examples.weights),
            }
            yield pa.table(columns | self.provenance(piece, part.sources))

    def questions(
        self, held_out: HeldOut, longest: int | None = None, numbered: bool = False
    ) -> Iterator[pa.Table]:
        """One row per held-out item, with the real history before it.

        `numbered` adds `#` and the row's number to each user, for formats with one history a user.
        """
        histories = held_out.histories.tail(longest) if longest else held_out.histories
        for piece in _pieces(histories.lengths):
            user, target = self.users.take(held_out.users[piece]), held_out.targets[piece]
            if numbered:
                user = pc.binary_join_element_wise(user, pa.array(piece + 1).cast(pa.string()), "#")
            prefix = self.lists(histories.take(piece))
            yield pa.table({"user": user, "prefix": prefix, "target": self.items.take(target)})


@dataclass(frozen=True)
class Format:
    form: Form
    write: Callable[[Contents, Path], None]
    # Whether an id can be written as it is. None, if every id can.
    holds: Callable[[str], bool] | None = None


def _pieces(costs: Ints) -> Iterator[Ints]:
    return (np.arange(*ends) for ends in pairwise(chunk_bounds(costs, _ITEMS_PER_PIECE)))
