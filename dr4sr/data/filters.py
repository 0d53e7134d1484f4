"""The rows of a log that the settings leave out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dr4sr.config.data import DataConfig
from dr4sr.data.log import Log, Marks, Part, fold
from dr4sr.data.sequences import Ints, spans
from dr4sr.data.ties import order_ties, ties
from dr4sr.errors import UserError, unknown


def choose_rows(log: Log, config: DataConfig) -> Log:
    """Apply the filters that judge each user's rows alone."""
    if config.keep_events:
        log = log.keep(_of_types(log, config.keep_events), "event type not in data.keep_events")
    if config.duplicates == "drop":
        # A row written twice would put a held-out event into its own history.
        reason = "same user, item and time as an earlier row (data.duplicates=keep keeps them)"
        log = log.keep(~_duplicates(log), reason)
        if log.parts is not None:
            reason = "a copy of a row in an earlier part of the split"
            log = log.keep(~_copies_across_parts(log, log.parts), reason)
    return order_ties(log) if config.ties == "auto" else log


def k_core(log: Log, k: int, counted: Marks | None = None) -> Log:
    """Keep the largest part in which every user and item has `k` of the `counted` rows.

    The other rows all stay.
    """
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
    enough = enough_user[owners] & enough_item[items]
    return log.keep(enough if counted is None else enough | ~counted, reason)


def event_kind(types: Sequence[str], name: str) -> int:
    """The number of an event type, whatever the letter case of its `name`."""
    kinds = {fold(label): kind for kind, label in enumerate(types)}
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


def _copies_across_parts(log: Log, parts: Ints) -> Marks:
    """A test file often repeats the rows before its targets, which were trained on."""
    whole = log.sequences
    if log.times is not None:
        events = [] if log.events is None else [log.events]
        same = pd.Series(parts).groupby([whole.owners, whole.items, log.times.ticks, *events])
        return parts > same.transform("min").to_numpy()
    # Without times, a copy differs from a repeat only in that most users have a whole one.
    copies = np.zeros(len(parts), bool)
    for part in (Part.VALIDATION, Part.TEST):
        earlier, own = whole.keep((parts < part) & ~copies), whole.keep(parts == part)
        users = np.flatnonzero((earlier.lengths > 0) & (own.lengths > earlier.lengths))
        histories = earlier.take(users)
        differs = own.cut(own.offsets[users], histories.lengths).items != histories.items
        users = users[histories.keep(differs).lengths == 0]
        if 2 * len(users) > np.count_nonzero((earlier.lengths > 0) & (own.lengths > 0)):
            rows = spans(own.offsets[users], earlier.lengths[users])
            copies[np.flatnonzero(parts == part)[rows]] = True
    return copies
