"""The rows of a log that the settings leave out."""

from collections.abc import Sequence

import numpy as np

from dr4sr.config.data import DataConfig
from dr4sr.data.log import Log, Marks, fold
from dr4sr.errors import UserError, unknown


def choose_rows(log: Log, config: DataConfig) -> Log:
    """Apply the filters that judge each user's rows alone."""
    if config.keep_events:
        log = log.keep(_of_types(log, config.keep_events), "event type not in data.keep_events")
    if config.duplicates == "drop":
        # A row written twice would put a held-out event into its own history.
        reason = "same user, item and time as an earlier row (data.duplicates=keep keeps them)"
        log = log.keep(~_duplicates(log), reason)
    return log


def k_core(log: Log, k: int, counted: Marks | None = None) -> Log:
    """Keep the largest part in which every user and item has `k` of the `counted` rows."""
    if k <= 1:
        return log
    owners, items = log.sequences.owners, log.sequences.items
    rows = np.arange(len(items)) if counted is None else np.flatnonzero(counted)
    while True:
        enough_user = np.bincount(owners[rows], minlength=len(log.users)) >= k
        enough_item = np.bincount(items[rows], minlength=len(log.items)) >= k
        stays = enough_user[owners[rows]] & enough_item[items[rows]]
        if stays.all():
            break
        rows = rows[stays]
    if not len(rows):
        raise UserError(f"No interactions are left with data.k_core={k}. Lower it.")
    reason = f"user or item with fewer than {k} interactions (data.k_core)"
    return log.keep(enough_user[owners] & enough_item[items], reason)


def ties(log: Log) -> Marks:
    """The rows that have the same user and time as the row before."""
    tied = np.zeros(len(log.sequences.items), bool)
    if log.times is not None:
        tied[1:] = log.times.ticks[1:] == log.times.ticks[:-1]
        tied[log.sequences.offsets[:-1]] = False
    return tied


def event_kind(types: Sequence[str], name: str) -> int:
    """The number of an event type, whatever the letter case of its `name`."""
    kinds = {fold(one): kind for kind, one in enumerate(types)}
    if fold(name) not in kinds:
        raise unknown("event type", name, types)
    return kinds[fold(name)]


def _of_types(log: Log, wanted: tuple[str, ...]) -> Marks:
    if log.events is None:
        raise UserError("data.keep_events needs a column of event types. Name it with --event.")
    return np.isin(log.events, [event_kind(log.event_types, name) for name in wanted])


def _duplicates(log: Log) -> Marks:
    tied = ties(log)
    rows = np.flatnonzero(tied | np.roll(tied, -1))
    keys = np.cumsum(~tied[rows]) * len(log.items) + log.sequences.items[rows]
    if log.events is not None:
        keys = np.unique(keys, return_inverse=True)[1] * len(log.event_types) + log.events[rows]
    duplicate = np.zeros_like(tied)
    duplicate[rows] = True
    duplicate[rows[np.unique(keys, return_index=True)[1]]] = False
    return duplicate
