"""Bounding what any one user, such as a bot or a shared account, counts for."""

import numpy as np

from dr4sr.data.log import Log, Marks, Part, plural
from dr4sr.data.sequences import Ints

_LEAST_CAP = 20
_NAMED = 5


def event_cap(counts: Ints) -> int:
    """Four times what nine in ten users stay within or, if it is more, 1% of all the events."""
    usual = max(4 * int(np.quantile(counts[counts > 0], 0.9, method="lower")), _LEAST_CAP)
    return max(usual, int(np.minimum(counts, usual).sum()) // 100)


def outliers(log: Log) -> Marks:
    return log.sequences.lengths > event_cap(log.sequences.lengths)


def bound_users(log: Log) -> tuple[Log, list[str]]:
    """Keep each user's latest training rows up to the cap, and as many later ones of an outlier.

    Returns the users who were cut. The training rows' cap depends on the training rows alone.
    """
    whole, train = log.sequences, log.rows_of(Part.TRAIN)
    counts = whole.keep(train).lengths
    cap, overall = event_cap(counts), event_cap(whole.lengths)
    dropped = np.zeros(len(train), bool)
    dropped[train] = whole.keep(train).remaining >= cap
    dropped |= log.rows_of(Part.HISTORY) & (whole.remaining >= overall)
    cut = np.bincount(whole.owners[dropped], minlength=len(whole))
    users = np.argsort(-cut, kind="stable")[: np.count_nonzero(cut)]
    names = [
        f"{log.users.ids[u]!r:.60} ({plural(whole.lengths[u], 'event')})" for u in users[:_NAMED]
    ]
    more = f" and {len(users) - _NAMED:,} more" if len(users) > _NAMED else ""
    reason = f"all but the latest events of {', '.join(names)}{more}, who would outweigh the others"
    return log.keep(~dropped, f"{reason} (data.bound_users)"), log.users.decode(
        np.flatnonzero(counts > cap)
    )
