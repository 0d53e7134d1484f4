"""A user's own source: a class, or a file of sequences that were made elsewhere."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dr4sr.config.data import DataConfig
from dr4sr.data.dataset import Dataset, HeldOut
from dr4sr.data.load import load_histories
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.errors import UserError
from dr4sr.models.plugins import blaming, find_own_class
from dr4sr.progress import say
from dr4sr.regeneration.source import SequenceSource, SourceData, one_pass

GROUP = "dr4sr.sources"
# A history is recognised by this many of its last items.
_CONTEXT = 3
_LEAST_LEAKS = 3


def find_source(where: str) -> type[SequenceSource] | None:
    """None for a file or a folder of sequences."""
    if Path(where).expanduser().exists() and not where.lower().endswith(".py"):
        return None
    if kind := find_own_class(where, SequenceSource, GROUP):
        return kind
    raise UserError(f"There is no file {where}, and no installed source of that name.")


def checked_passes(
    kind: type, arguments: Mapping[str, Any], data: SourceData, count: int
) -> list[UserSequences]:
    with blaming(f"The source {kind.__name__} failed"):
        source, rng = kind(data, **arguments), np.random.default_rng(data.seed)
        passes = [one_pass(source, rng) for _ in range(count)]
    if any(len(part.users) != len(part) or len(part.memories) != len(part) for part in passes):
        raise UserError(
            f"{kind.__name__} gave another number of sequences than of users. Choose some with "
            "`originals.take(indices)`, or return plain lists."
        )
    if not all(np.issubdtype(part.sequences.items.dtype, np.integer) for part in passes):
        raise UserError(f"{kind.__name__} gave items that are not whole numbers.")
    items = np.concatenate([part.sequences.items for part in passes])
    if len(wrong := items[(items < 0) | (items >= data.item_count)]):
        raise UserError(
            f"{kind.__name__} gave the item {wrong[0]}. Items are numbered from 0 to "
            f"{data.item_count - 1}, as in data.originals."
        )
    if not any((part.sequences.lengths > 1).any() for part in passes):
        raise UserError(f"{kind.__name__} gave no sequence of two or more items.")
    return passes


def read_sequences_file(where: str, reading: DataConfig, dataset: Dataset) -> UserSequences:
    """Refuses a file that holds held-out targets, and leaves out the items that no model knows."""
    log = load_histories(where, reading)
    codes = dataset.with_later_items().items.encode(log.items.ids)
    given = Sequences(codes[log.sequences.items], log.sequences.offsets)
    for name, split in (("test", dataset.test), ("validation", dataset.validation)):
        leaked, continued = count_leaks(given, dataset.train, split)
        if leaked >= _LEAST_LEAKS and 2 * leaked > continued:
            raise UserError(
                f"{where} holds held-out data, so it gets no verdict: it continues the histories "
                f"of {continued:,} {name} targets, and {leaked:,} times with that very target. "
                "Make it from the training split alone, which `dr4sr export --variant original "
                "--format sequences` writes."
            )
    known = given.keep((given.items >= 0) & (given.items < len(dataset.items)))
    if known.lengths.max() < 2:
        raise UserError(
            f"{where} has no sequence with two of the log's items, as {dataset.items.ids[0]!r}."
        )
    if lost := len(given.items) - len(known.items):
        say(f"{where}: left out {lost:,} of {len(given.items):,} events, whose items are unknown.")
    users = dataset.users.encode(log.users.ids)
    return UserSequences.of(known, np.where(users < len(dataset.train), users, -1))


def count_leaks(given: Sequences, train: Sequences, split: HeldOut) -> tuple[int, int]:
    """The targets that `given` puts after their histories, and those whose histories it continues.

    What the training data also holds is not counted. A good generator guesses some targets too,
    but nowhere near half of them.
    """
    leaked = continued = 0
    sizes = np.minimum(split.histories.lengths, _CONTEXT)
    for size in np.unique(sizes).tolist():
        part = split.take(np.flatnonzero(sizes == size))
        contexts = _hashes(part.histories, part.histories.offsets[1:] - 1, size)
        steps = []
        for sequences in (given, train):
            # A short history is one that began there.
            starts = (
                sequences.positions >= size if size == _CONTEXT else sequences.positions == size
            )
            rows = np.flatnonzero(starts)
            steps.append((_hashes(sequences, rows - 1, size), _hashes(sequences, rows, size + 1)))
        novel = ~np.isin(steps[0][1], steps[1][1])
        continued += int(np.isin(contexts, steps[0][0][novel]).sum())
        leaked += int(np.isin(_mixed(contexts, part.targets), steps[0][1][novel]).sum())
    return leaked, continued


def _mixed(hashes: Any, items: Ints) -> Any:
    return pd.util.hash_array(hashes + items.astype(np.uint64) + np.uint64(2))


def _hashes(sequences: Sequences, ends: Ints, size: int) -> Any:
    """Of the `size` items up to each of the rows `ends`."""
    hashes = np.zeros(len(ends), np.uint64)
    for back in reversed(range(size)):
        hashes = _mixed(hashes, sequences.items[ends - back])
    return hashes
