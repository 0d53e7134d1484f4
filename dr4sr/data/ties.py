"""Rows of one user at one time. They have no order, unless the file shows one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dr4sr.data.log import Log, Marks
from dr4sr.data.sequences import Ints
from dr4sr.errors import UserError

# Fewer neighbouring pairs than this may be in the order of their ids by chance.
_LEAST_PAIRS = 20
_SORTED_SHARE = 0.95
_CONFIRM = "If the order of the file's rows is real, add --set data.ties=file-order."


def ties(log: Log) -> Marks:
    """The rows that have the same user and time as the row before."""
    tied = np.zeros(len(log.sequences.items), bool)
    if log.times is not None:
        tied[1:] = np.all([key[1:] == key[:-1] for key in log.times.keys], axis=0)
        tied[log.sequences.offsets[:-1]] = False
    return tied


def order_ties(log: Log) -> Log:
    """For training: shuffled if they are sorted by item, or reversed if the file runs backwards."""
    tied = ties(log)
    if log.times is None or not tied.any():
        return log
    rising, falling = _sorted_shares(log, tied)
    rows = np.flatnonzero(tied | np.roll(tied, -1))
    if rising >= _SORTED_SHARE or (falling >= _SORTED_SHARE and not log.newest_first):
        # By a hash of the row itself, so that no other row has a say in its place.
        users, items = (pd.util.hash_array(names.ids) for names in (log.users, log.items))
        own = users[log.sequences.owners[rows]] + log.times.ticks[rows].astype(np.uint64)
        places = pd.util.hash_array(pd.util.hash_array(own) ^ items[log.sequences.items[rows]])
        note = "Rows of one time are sorted by item id, so they are shuffled for training."
    elif log.newest_first:
        places = -rows
        note = "Users' rows run from newest to oldest, so rows of one time are reversed too."
    else:
        return log
    order = np.arange(len(tied))
    parts = [] if log.parts is None else [log.parts[rows]]
    order[rows] = rows[np.lexsort((places, *parts, np.cumsum(~tied[rows])))]
    return replace(
        log,
        sequences=replace(log.sequences, items=log.sequences.items[order]),
        events=None if log.events is None else log.events[order],
    ).noting(note)


def earlier_counts(log: Log, ordered: bool, given: bool = False) -> Ints:
    """How many of its user's rows are strictly earlier than each, or in an earlier `given` part."""
    positions = log.sequences.positions
    if ordered:
        return positions
    tied = ties(log)
    if given and log.parts is not None:
        tied[1:] &= log.parts[1:] == log.parts[:-1]
    return positions[np.maximum.accumulate(np.where(tied, 0, np.arange(len(tied))))]


def refuse_unordered(log: Log) -> None:
    """With no order in the data, a model would learn that of the file and seem to do well."""
    later = log.sequences.positions > 0
    if log.times is None and max(_sorted_shares(log, later)) == 1:
        raise UserError(
            "This log has no times, and each user's rows are sorted by item id, so it shows no "
            f"order of events. Export it with its times. {_CONFIRM}"
        )
    if later.any() and ties(log)[later].all() and log.parts is None:
        raise UserError(
            "No user has events at two different times, so none has an earlier history to be "
            f"predicted from. Name a finer time column with --time. {_CONFIRM}"
        )


def _sorted_shares(log: Log, rows: Marks) -> tuple[float, float]:
    """How often a row's id is above, and below, that of the row before, as text or as a number."""
    items, ids = log.sequences.items, pd.Series(log.items.ids)
    before, after = items[np.flatnonzero(rows) - 1], items[rows]
    before, after = before[before != after], after[before != after]
    if len(after) < _LEAST_PAIRS:
        return 0, 0
    by_length = np.argsort(np.argsort(ids.str.len().to_numpy(), kind="stable"))
    shares = [float((after > before).mean()), float((by_length[after] > by_length[before]).mean())]
    return max(shares), 1 - min(shares)
