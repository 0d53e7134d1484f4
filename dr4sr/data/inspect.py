"""Say how a log was read, and what would be trained on."""

from typing import Any

import numpy as np

from dr4sr.config.data import DataConfig
from dr4sr.data.cutoff import span
from dr4sr.data.filters import choose_rows
from dr4sr.data.load import Source, read_source, refuse_missing, source_name
from dr4sr.data.log import Log, plural
from dr4sr.data.repeats import count_repeats
from dr4sr.data.split import split_log
from dr4sr.data.ties import ties
from dr4sr.errors import UserError


def inspect_log(source: Source, config: DataConfig, with_sequences: bool = False) -> dict[str, Any]:
    """The counts are those after the filters; `read` and `sequences` are from before them."""
    read, _ = read_source(source, config)
    log = choose_rows(read, config)
    try:
        refuse_missing(read, config)
        split = split_log(log, config)
    except UserError as error:
        log, parts = log.noting(f"This log cannot be split. {error}"), None
    else:
        log = split.log
        parts = {
            "kind": split.kind,
            "train_interactions": len(split.train.items),
            "validation_users": len(np.unique(split.validation.users)),
            "test_users": len(np.unique(split.test.users)),
            "validation_targets": len(split.validation.targets),
            "test_targets": len(split.test.targets),
            "mask_history": split.mask_history,
        }
    tied, repeats, events = int(ties(log).sum()), count_repeats(log.sequences), _event_counts(read)
    notes = list(log.notes)
    if log.times is not None:
        notes.append(f"{span(log.times).capitalize()}.")
        notes.append(f"Ties in time within a user: {plural(tied, 'row')}.")
    notes.append(f"Repeats of an item that the user already had: {plural(repeats, 'row')}.")
    if events:
        counts = ", ".join(f"{name!r} {count:,}" for name, count in list(events.items())[:20])
        notes.append(f"Event types, to choose from with data.keep_events: {counts}.")
    report = {
        "name": source_name(source),
        **_sizes(log),
        "read": _sizes(read),
        "columns": log.columns,
        "time_format": None if log.times is None else log.times.format,
        "ties": tied,
        "repeats": repeats,
        "event_types": events,
        "left_out": log.left_out,
        "split": parts,
        "notes": notes,
    }
    return report | {"sequences": read.histories()} if with_sequences else report


def _sizes(log: Log) -> dict[str, int]:
    return {
        "users": len(log.users),
        "items": len(log.items),
        "interactions": len(log.sequences.items),
    }


def _event_counts(log: Log) -> dict[str, int]:
    if log.events is None:
        return {}
    counts = np.bincount(log.events, minlength=len(log.event_types))
    return {log.event_types[kind]: int(counts[kind]) for kind in np.argsort(-counts, kind="stable")}
