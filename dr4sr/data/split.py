"""Divide each user's events into training data, a validation target and a test target."""

from dataclasses import dataclass

import numpy as np

from dr4sr.config.data import DataConfig
from dr4sr.data.cutoff import first_tick, span
from dr4sr.data.dataset import HeldOut
from dr4sr.data.filters import event_kind, k_core
from dr4sr.data.log import Log, Marks, plural
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.errors import UserError


@dataclass(frozen=True)
class Split:
    """Every user of `log` has at least one item in `train`."""

    log: Log
    train: Sequences
    validation: HeldOut
    test: HeldOut


def split_log(log: Log, config: DataConfig) -> Split:
    if config.target_event is not None:
        if config.split_date is not None:
            raise UserError("Set either data.target_event or data.split_date, not both.")
        return _last_of_type(k_core(log, config.k_core), config.target_event)
    if config.split_date is None:
        return _leave_one_out(k_core(log, config.k_core))
    return _at_date(log, config.split_date, config.k_core)


def _leave_one_out(log: Log) -> Split:
    lengths = log.sequences.lengths
    evaluated = lengths >= 3
    if not evaluated.any():
        raise UserError(
            "No user can be evaluated: that takes 3 interactions (to train, validate and test), "
            f"and the longest history has {lengths.max()}. Check that --user names the right "
            "column, or use a longer log."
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
    asked = Sequences(whole.positions, whole.offsets).keep(
        (log.events == kind) & (whole.positions > 0)
    )
    validated, tested = asked.lengths >= 2, asked.lengths >= 1
    if not validated.any():
        raise UserError(
            f"No user can be evaluated: nobody has two {log.event_types[kind]!r} events after a "
            "first event. Choose another data.target_event, or leave it unset."
        )
    test_at = np.where(tested, asked.items[asked.offsets[1:] - 1], whole.lengths)
    validation_at = np.where(validated, asked.items[asked.offsets[1:] - 2], test_at)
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
    users = np.flatnonzero(chosen)
    starts, lengths = whole.offsets[users], position[users]
    return HeldOut(users, whole.cut(starts, lengths), whole.items[starts + lengths])
