"""What each row is for, under each kind of split. A row that is no target is `Part.HISTORY`."""

from dataclasses import replace

import numpy as np

from dr4sr.config.data import DataConfig
from dr4sr.data.cutoff import first_tick, span, spell
from dr4sr.data.filters import event_kind, k_core
from dr4sr.data.heavy_users import outliers
from dr4sr.data.log import Log, Marks, Part, Times, plural
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.ties import earlier_counts
from dr4sr.errors import UserError

# The shares of the events that come before validation, and before test.
_CUTS = (0.8, 0.9)


def of_target_type(log: Log, config: DataConfig) -> Marks:
    if config.target_event is None:
        return np.ones(len(log.sequences.items), bool)
    if log.events is None:
        raise UserError("data.target_event needs a column of event types. Name it with --event.")
    return log.events == event_kind(log.event_types, config.target_event)


def leave_one_out(log: Log, config: DataConfig) -> Log:
    """Each user's last target, and the last one strictly before it. Training ends before both."""
    log = k_core(log, config.k_core)
    whole, earlier = log.sequences, earlier_counts(log, config.ties == "file-order")
    eligible = of_target_type(log, config) & (earlier > 0)

    def last(rows: Marks) -> Ints:
        """For each user the last of these rows, or -1."""
        own = Sequences(np.arange(len(rows)), whole.offsets).keep(rows)
        return np.where(own.lengths > 0, np.append(own.items, -1)[own.offsets[1:] - 1], -1)

    test = last(eligible)
    validation = last(eligible & (whole.positions < earlier[test][whole.owners]))
    if config.target_event is None:
        test[validation < 0] = -1
    if (validation < 0).all():
        raise UserError(_nobody_to_evaluate(log, config))
    first = np.where(validation >= 0, validation, test)
    lengths = np.where(first >= 0, earlier[first], whole.lengths)
    parts = np.where(whole.positions < lengths[whole.owners], Part.TRAIN, Part.HISTORY)
    parts[validation[validation >= 0]], parts[test[test >= 0]] = Part.VALIDATION, Part.TEST
    kind = "item" if config.target_event is None else f"{config.target_event!r} event"
    log = log.noting(f"Each user's last {kind} is for testing, and the one before for validation.")
    if short := int((test < 0).sum()):
        log = log.noting(f"In training only, with too short a history: {plural(short, 'user')}.")
    return replace(log, parts=parts)


def _nobody_to_evaluate(log: Log, config: DataConfig) -> str:
    if config.target_event is not None:
        return (
            f"No user can be evaluated: nobody has two {config.target_event!r} events after a "
            "first event. Choose another data.target_event, or leave it unset."
        )
    longest = log.sequences.lengths.max()
    return (
        "No user can be evaluated: the histories are too short. It takes 3 interactions at "
        f"different times (to train, validate and test), and the longest has {longest}. Check that "
        "--user names the right column, or use a longer log."
        + " If the order of rows with one time is real, set data.ties=file-order."
        * int(longest > 2)
    )


def in_time(log: Log, config: DataConfig) -> Log:
    """Two instants part all users' rows. Nothing after the first shapes the training data."""
    if log.times is None:
        raise UserError("A split in time needs a log with times, and this one has none.")
    times, owners = log.times, log.sequences.owners
    ordinary = ~outliers(log)[owners] if config.bound_users else np.ones(len(owners), bool)
    first, second = _cuts(times.take(ordinary), config)
    parts = (times.ticks >= first).astype(np.int64) + (times.ticks >= second)
    parts[(parts > Part.TRAIN) & ~(ordinary & of_target_type(log, config))] = Part.HISTORY
    log = replace(log, parts=parts).noting(
        f"Split in time: training ends before {spell(first, times)}, and validation before "
        f"{spell(second, times)}."
    )
    return k_core(log, config.k_core, counted=parts == Part.TRAIN)


def _cuts(times: Times, config: DataConfig) -> tuple[int, int]:
    """The given dates, or else the instants that come nearest to the wanted shares."""
    instants, counts = np.unique(times.ticks, return_counts=True)
    before = np.cumsum(counts) - counts

    def nearest(events: float, low: int, high: int) -> int:
        if low >= high:
            raise UserError(
                f"Too few different times for training, validation and test: {span(times)}. "
                "Move data.split_date if it is set, or use --set data.split=leave-one-out."
            )
        return int(instants[low + np.abs(before[low:high] - events).argmin()])

    first = first_tick(config.validation_date, times) if config.validation_date else None
    if config.split_date:
        second = first_tick(config.split_date, times)
    elif first is None:
        second = nearest(_CUTS[1] * len(times.ticks), 2, len(instants))
    else:
        start = int(np.searchsorted(instants, first))
        second = nearest((counts[:start].sum() + len(times.ticks)) / 2, start + 1, len(instants))
    end = int(np.searchsorted(instants, second))
    if (second if first is None else first) <= instants[0]:
        raise UserError(f"Nothing happens before the first date of the split: {span(times)}.")
    if first is None:
        first = nearest(_CUTS[0] / _CUTS[1] * counts[:end].sum(), 1, end)
    if first >= second:
        raise UserError("data.validation_date must come before data.split_date.")
    return first, second


def as_given(log: Log, config: DataConfig) -> Log:
    if config.split_date or config.validation_date or config.target_event:
        raise UserError(
            "The folder has train and test files, so its split is given. Leave "
            "data.split_date and data.target_event unset, or name one file."
        )
    log = k_core(log, config.k_core, counted=log.rows_of(Part.TRAIN))
    assert log.parts is not None
    whole, parts = log.sequences, log.parts.copy()
    if not (parts == Part.VALIDATION).any():
        lengths = whole.keep(parts == Part.TRAIN).lengths
        earlier = earlier_counts(log, config.ties == "file-order", given=True)
        last = earlier[whole.offsets[:-1] + lengths - 1][whole.owners]
        parts[(parts == Part.TRAIN) & (last > 0) & (earlier == last)] = Part.VALIDATION
        log = log.noting("With no validation rows, each user's last training item stands in.")
    if log.times is not None and ((np.diff(log.times.ticks) < 0) & (whole.positions[1:] > 0)).any():
        log = log.noting("The split is not by time: some targets are older than their histories.")
    return replace(log, parts=parts).noting("The split is given by the files' names.")
