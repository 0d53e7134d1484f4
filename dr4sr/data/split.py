"""Divide a log into training data, validation targets and test targets."""

from dataclasses import dataclass, replace

import numpy as np

from dr4sr.config.data import DataConfig
from dr4sr.data.cutoff import span
from dr4sr.data.dataset import HeldOut
from dr4sr.data.heavy_users import bound_users, event_cap
from dr4sr.data.log import Log, Part, plural
from dr4sr.data.protocols import as_given, in_time, leave_one_out
from dr4sr.data.repeats import settle_masking
from dr4sr.data.sequences import Ints, Sequences, spans
from dr4sr.data.ties import earlier_counts, refuse_unordered
from dr4sr.data.vocabulary import Vocabulary
from dr4sr.errors import UserError

_PROTOCOLS = {"time": in_time, "leave-one-out": leave_one_out, "given": as_given}
# Each target is stored with its whole history, at 8 bytes an item.
_MAX_HISTORY_ITEMS = 300_000_000


@dataclass(frozen=True)
class Split:
    kind: str
    log: Log
    train: Sequences
    validation: HeldOut
    test: HeldOut
    mask_history: bool


def split_kind(log: Log, config: DataConfig) -> str:
    if log.parts is not None:
        return "given"
    dated = log.times is not None and log.times.per_second is not None
    if config.split_date or config.validation_date:
        return "time"
    return ("time" if dated else "leave-one-out") if config.split == "auto" else config.split


def split_log(log: Log, config: DataConfig) -> Split:
    if config.ties == "auto":
        refuse_unordered(log)
    kind = split_kind(log, config)
    log = _PROTOCOLS[kind](log, config)
    if log.sequences.keep(log.rows_of(Part.TRAIN)).lengths.max() < 2:
        raise UserError(
            "The users' histories are too short to leave anything to train on: a model learns "
            "from one item followed by another, and once the validation and test items are held "
            "out, no user has two. Check that --user names the right column, or use a longer log."
        )
    log, heavy = bound_users(log) if config.bound_users else (log, [])
    log = _training_first(log) if kind == "time" else log
    train = log.sequences.keep(log.rows_of(Part.TRAIN))
    train = train.take(train.lengths > 0) if kind == "time" else train
    ordinary = np.isin(np.arange(len(train)), log.users.encode(heavy), invert=True)
    mask_history, why = settle_masking(train.take(ordinary), config.repeats)
    earlier = earlier_counts(log, config.ties == "file-order", kind == "given")
    validation, test = (
        _targets(log, part, earlier, config) for part in (Part.VALIDATION, Part.TEST)
    )
    counts = (
        f"There are {plural(len(train.items), 'training row')}, "
        f"{plural(len(validation.targets), 'validation target')} and "
        f"{plural(len(test.targets), 'test target')}."
    )
    if first := int(
        ((log.rows_of(Part.VALIDATION) | log.rows_of(Part.TEST)) & (earlier == 0)).sum()
    ):
        counts += f" No target, for want of an earlier item: {plural(first, 'row')}."
    return Split(kind, log.noting(counts, why), train, validation, test, mask_history)


def _training_first(log: Log) -> Log:
    """Number the training rows' users and items first, so that later rows move none of them."""
    assert log.parts is not None and log.times is not None
    whole, train = log.sequences, log.rows_of(Part.TRAIN)
    users, items = (
        np.argsort(np.bincount(codes[train], minlength=len(names)) == 0, kind="stable")
        for codes, names in ((whole.owners, log.users), (whole.items, log.items))
    )
    rows = spans(whole.offsets[users], whole.lengths[users])
    return replace(
        log,
        users=Vocabulary(log.users.ids[users]),
        items=Vocabulary(log.items.ids[items]),
        sequences=Sequences.from_lengths(
            np.argsort(items)[whole.items[rows]], whole.lengths[users]
        ),
        times=log.times.take(rows),
        events=None if log.events is None else log.events[rows],
        parts=log.parts[rows],
    )


def _targets(log: Log, part: Part, earlier: Ints, config: DataConfig) -> HeldOut:
    """The rows of a part that have an earlier history or, where there are many, a fixed sample."""
    whole, name = log.sequences, part.name.lower()
    rows = np.flatnonzero(log.rows_of(part) & (earlier > 0))
    if not len(rows):
        remedy = "Check that --user names the right column, and that the files share their users."
        if log.times is not None:
            remedy = (
                f"Check --user, or choose another split: {span(log.times)}, and data.split_date or "
                "data.split=leave-one-out changes what is held out."
            )
        raise UserError(
            f"No user can be evaluated: no {name} row has an earlier row of the same user. {remedy}"
        )
    rng, counts = np.random.default_rng(0), np.bincount(whole.owners[rows])
    if config.bound_users and counts.max() > (cap := event_cap(counts)):
        shuffled = rows[np.argsort(whole.owners[rows] + rng.random(len(rows)))]
        rows = shuffled[spans(np.zeros_like(counts), counts) < cap]
    rows = np.sort(rng.permutation(rows)[: config.max_targets])
    if (total := int(earlier[rows].sum())) > _MAX_HISTORY_ITEMS:
        raise UserError(
            f"The histories of the {len(rows):,} {name} targets hold {total:,} items, and the "
            f"limit is {_MAX_HISTORY_ITEMS:,}. Lower data.max_targets."
        )
    return HeldOut.at(whole, whole.owners[rows], earlier[rows], whole.items[rows])
