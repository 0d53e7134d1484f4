"""Histories as a caller gives them, in the caller's own ids, to item indices."""

from array import array
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from dr4sr.data.log import Log
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.vocabulary import UNKNOWN, Vocabulary
from dr4sr.errors import UserError

_EXACT_FLOATS = 2**53


def as_id(value: Any) -> str:
    """The text that the log reader makes of the same value: ` 7`, 7 and 7.0 are all `7`."""
    if isinstance(value, str):
        return value.strip()
    whole = isinstance(value, Integral) or (
        isinstance(value, Real) and abs(float(value)) < _EXACT_FLOATS and value % 1 == 0
    )
    if not whole or isinstance(value, bool):
        raise UserError(f"An id must be text or a whole number, not {value!r:.60}.")
    return str(int(value))


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


@dataclass(frozen=True)
class Histories:
    # The caller's name for each history, or its position.
    labels: pd.Index
    # Without the unknown items, so some may be empty.
    sequences: Sequences
    # How many items were left out of each.
    unknown: Ints
    # The known user behind each, or -1.
    users: Ints


class Reader:
    """Reads one call's ids, and remembers those that the run has never seen."""

    def __init__(self, items: Mapping[str, int], users: Vocabulary) -> None:
        self._items, self._users = items, users
        self._unknown: dict[str, None] = {}

    @property
    def unknown(self) -> list[str]:
        return list(self._unknown)

    def known(self, ids: Iterable[Any], name: str) -> Ints:
        if not _is_collection(ids):
            raise UserError(f"{name} must be a list of item ids, not {ids!r:.60}.")
        items = np.array(self._indices(ids), np.int64)
        return items[items != UNKNOWN]

    def log(self, log: Log) -> Histories:
        items = np.array(self._indices(log.items.ids), np.int64)[log.sequences.items]
        times = log.times.ticks / (log.times.per_second or 1) if log.times else None
        return self._finish(Sequences(items, log.sequences.offsets, times), log.users.ids.tolist())

    def lists(self, given: Any) -> Histories:
        """One list of ids, a collection of such lists, or a mapping from users to them."""
        if not _is_collection(given) or isinstance(given, Set):
            raise UserError(f"A history must be a list of item ids, not {given!r:.60}.")
        by_user = isinstance(given, Mapping) or (
            isinstance(given, pd.Series) and len(given) and _is_collection(given.iloc[0])
        )
        if by_user:
            return self._read((history for _, history in given.items()), list(given.keys()))
        rest = iter(given)
        first = [history for _, history in zip(range(1), rest, strict=False)]
        whole = chain(first, rest)
        return self._read(whole if first and _is_collection(first[0]) else [whole], None)

    def _read(self, histories: Iterable[Any], labels: list[Any] | None) -> Histories:
        items, lengths = array("q"), array("q")
        for history in histories:
            if not _is_collection(history) or isinstance(history, Set | Mapping):
                raise UserError(f"A history must be a list of item ids, not {history!r:.60}.")
            indices = self._indices(history)
            items.extend(indices)
            lengths.append(len(indices))
        return self._finish(Sequences.from_lengths(items, lengths), labels)

    def _indices(self, ids: Iterable[Any]) -> list[int]:
        find = self._items.get
        return [
            index if type(item) is str and (index := find(item)) is not None else self._index(item)
            for item in ids
        ]

    def _index(self, value: Any) -> int:
        text = as_id(value)
        if text not in self._items:
            self._unknown[text] = None
        return self._items.get(text, UNKNOWN)

    def _finish(self, given: Sequences, labels: list[Any] | None) -> Histories:
        known = given.keep(given.items != UNKNOWN)
        unknown = given.lengths - known.lengths
        if labels is None:
            return Histories(pd.RangeIndex(len(known)), known, unknown, np.full(len(known), -1))
        users = self._users.encode(map(as_id, labels))
        return Histories(pd.Index(labels), known, unknown, users)
