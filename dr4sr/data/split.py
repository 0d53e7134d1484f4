"""Divide each user's events into training data, validation targets and test targets."""

from dataclasses import dataclass

import numpy as np

from dr4sr.config.data import DataConfig
from dr4sr.data.cutoff import first_tick, span
from dr4sr.data.dataset import HeldOut
from dr4sr.data.filters import event_kind, k_core
from dr4sr.data.log import Log, Marks, Part, plural
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.errors import UserError

# Each target is stored with its whole history, at 8 bytes an item.
_MAX_HISTORY_ITEMS = 300_000_000


@dataclass(frozen=True)
class Split:
    """Only in a given split can a user have several targets, or nothing in `train`."""

    log: Log
    train: Sequences
    validation: HeldOut
    test: HeldOut


def split_log(log: Log, config: DataConfig) -> Split:
    split = _choose_split(log, config)
    if split.train.lengths.max() < 2:
        raise UserError(
            "The users' histories are too short to leave anything to train on: a model learns "
            "from one item followed by another, and once the validation and test items are held "
            "out, no user has two. Check that --user names the right column, or use a longer log."
        )
    return split


def _choose_split(log: Log, config: DataConfig) -> Split:
    if log.parts is not None:
        if config.split_date is not None or config.target_event is not None:
            raise UserError(
                "The folder has train and test files, so its split is given. Leave "
                "data.split_date and data.target_event unset, or name one file."
            )
        return _given(k_core(log, config.k_core, counted=log.parts == Part.TRAIN))
    if config.target_event is not None:
        if config.split_date is not None:
            raise UserError("Set either data.target_event or data.split_date, not both.")
        return _last_of_type(k_core(log, config.k_core), config.target_event)
    if config.split_date is None:
        return _leave_one_out(k_core(log, config.k_core))
    return _at_date(log, config.split_date, config.k_core)


def _given(log: Log) -> Split:
    """Every held-out row with an earlier one is a target, and its history is all earlier rows."""
    assert log.parts is not None
    whole, parts = log.sequences, log.parts.copy()
    if not (parts == Part.VALIDATION).any():
        lengths = whole.keep(parts == Part.TRAIN).lengths
        parts[(whole.offsets[:-1] + lengths - 1)[lengths >= 2]] = Part.VALIDATION
        log = log.noting("With no validation rows, each user's last training item stands in.")
    train = whole.keep(parts == Part.TRAIN)
    validation, test = (_targets_of(whole, parts, part) for part in (Part.VALIDATION, Part.TEST))
    log = log.noting(
        f"The split is given by the files' names: {plural(len(train.items), 'training row')}, "
        f"{plural(len(validation.targets), 'validation target')} and "
        f"{plural(len(test.targets), 'test target')}."
    )
    if first := int(((parts > Part.TRAIN) & (whole.positions == 0)).sum()):
        log = log.noting(f"No target, for want of an earlier item: {plural(first, 'row')}.")
    if log.times is not None and ((np.diff(log.times.ticks) < 0) & (whole.positions[1:] > 0)).any():
        log = log.noting("The split is not by time: some targets are older than their histories.")
    return Split(log, train, validation, test)


def _targets_of(whole: Sequences, parts: Ints, part: Part) -> HeldOut:
    rows = np.flatnonzero((parts == part) & (whole.positions > 0))
    if not len(rows):
        raise UserError(
            f"No user can be evaluated: no {part.name.lower()} row has an earlier row of the same "
            "user. Check that the files share their users' ids."
        )
    if (total := int(whole.positions[rows].sum())) > _MAX_HISTORY_ITEMS:
        raise UserError(
            f"The histories of the {len(rows):,} {part.name.lower()} targets hold {total:,} items, "
            f"and the limit is {_MAX_HISTORY_ITEMS:,}. Hold out fewer rows, or fewer users."
        )
    return held_out_at(whole, whole.owners[rows], whole.positions[rows])


def _leave_one_out(log: Log) -> Split:
    lengths = log.sequences.lengths
    evaluated = lengths >= 3
    if not evaluated.any():
        raise UserError(
            "No user can be evaluated: the histories are too short. It takes 3 interactions (to "
            f"train, validate and test), and the longest has {lengths.max()}. Check that --user "
            "names the right column, or use a longer log."
        )
    log = log.noting("Each user's last item is for testing, and the one before for validation.")
    if short := int((~evaluated).sum()):
        log = log.noting(f"In training only, with under 3 interactions: {plural(short, 'user')}.")
    return _split(log, lengths - evaluated, validated=evaluated, tested=evaluated)


def _last_of_type(log: Log, name: str) -> Split:
    """Training ends before a user's first held-out event. Nothing reads what follows the last."""
    if log.events is None:
        raise UserError("data.target_event needs a column of event types. Name it with --event.")
    whole, kind = log.sequences, event_kind(log.event_types, name)
    # A user's very first event has no history to be predicted from.
    targets = Sequences(whole.positions, whole.offsets).keep(
        (log.events == kind) & (whole.positions > 0)
    )
    validated, tested = targets.lengths >= 2, targets.lengths >= 1
    if not validated.any():
        raise UserError(
            f"No user can be evaluated: nobody has two {log.event_types[kind]!r} events after a "
            "first event. Choose another data.target_event, or leave it unset."
        )
    test_at = np.where(tested, targets.items[targets.offsets[1:] - 1], whole.lengths)
    validation_at = np.where(validated, targets.items[targets.offsets[1:] - 2], test_at)
    log = log.noting(
        f"Each user's last {log.event_types[kind]!r} event is for testing "
        f"({plural(tested.sum(), 'user')}), and the one before for validation "
        f"({plural(validated.sum(), 'user')})."
    )
    return _split(log, test_at, validated, tested, validation_at)


def _at_date(log: Log, date: str, k: int) -> Split:
    """Nothing from the date on trains a model, stops its training or decides the k-core."""
    if log.times is None:
        raise UserError("data.split_date needs a log with times, and this one has none.")
    cutoff, extent = first_tick(date, log.times), span(log.times)

    def earlier(log: Log) -> Marks:
        assert log.times is not None
        return log.times.ticks < cutoff

    known = log.sequences.keep(earlier(log)).lengths > 0
    if not known.any():
        raise UserError(f"Nothing happens before data.split_date={date}: {extent}.")
    log = log.keep(known[log.sequences.owners], "user first seen on or after data.split_date")
    log = k_core(log, k, counted=earlier(log))
    before = log.sequences.keep(earlier(log)).lengths
    validated, tested = before >= 2, before < log.sequences.lengths
    if not (validated.any() and tested.any()):
        lack = "two interactions before" if tested.any() else "interactions on both sides of"
        raise UserError(
            f"No user can be evaluated: nobody has {lack} data.split_date={date}, and {extent}. "
            "Move the date, or leave it unset to hold out each user's last items."
        )
    log = log.noting(
        f"Each user's first item from {date} on is for testing ({plural(tested.sum(), 'user')}), "
        f"and the last one before it for validation ({plural(validated.sum(), 'user')})."
    )
    return _split(log, before, validated, tested)


def _split(
    log: Log,
    test_position: Ints,
    validated: Marks,
    tested: Marks,
    train_lengths: Ints | None = None,
) -> Split:
    whole = log.sequences
    train_lengths = test_position - validated if train_lengths is None else train_lengths
    return Split(
        log,
        train=whole.cut(whole.offsets[:-1], train_lengths),
        validation=_held_out(whole, validated, train_lengths),
        test=_held_out(whole, tested, test_position),
    )


def _held_out(whole: Sequences, chosen: Marks, position: Ints) -> HeldOut:
    return held_out_at(whole, np.flatnonzero(chosen), position[chosen])


def held_out_at(whole: Sequences, users: Ints, positions: Ints) -> HeldOut:
    """The targets at these places in these users' sequences."""
    starts = whole.offsets[users]
    return HeldOut(users, whole.cut(starts, positions), whole.items[starts + positions])
