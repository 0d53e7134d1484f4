"""From a file or a DataFrame to a log."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.config.data import DataConfig
from dr4sr.data.log import Log, Marks, Times, plural
from dr4sr.data.logs.columns import choose_columns, log_roles
from dr4sr.data.logs.dates import UnreadableTime
from dr4sr.data.logs.files import reading
from dr4sr.data.logs.formats import open_table
from dr4sr.data.logs.ids import PLACEHOLDERS, as_ids, as_text, merge_spellings
from dr4sr.data.logs.table import Table
from dr4sr.data.logs.times import read_times, tidy_times
from dr4sr.data.logs.typed import frame_table
from dr4sr.errors import UserError

# A user called NA or null with this many rows, and more than anyone else, is probably nobody.
_SUSPICIOUS_ROWS = 20


def read_log(source: Path | pd.DataFrame, config: DataConfig) -> Log:
    with reading(source if isinstance(source, Path) else "the DataFrame"):
        if isinstance(source, Path):
            table = open_table(source, config, log_roles(config))
        else:
            table = frame_table(source)
        log = _from_table(table, config)
    if not config.missing_ids:
        _refuse_anonymous_user(log)
    return log


def _from_table(table: Table, config: DataConfig) -> Log:
    chosen = choose_columns(table, config)
    names = {role: table.names[index] for role, index in chosen.items()}
    # Each column is let go as soon as it is converted, since text takes the most memory.
    raw = dict(zip(chosen, table.read(list(chosen.values())), strict=True))
    if not len(raw["user"]):
        raise UserError("The log has no interactions: there are no rows below its header.")
    users, items = (as_ids(raw.pop(role), names[role]) for role in ("user", "item"))
    events = merge_spellings(as_ids(raw.pop("event"), names["event"])) if "event" in raw else None

    no_user, no_item = (ids.isin(["", *config.missing_ids]) for ids in (users, items))
    faults = {"no user and no item": no_user & no_item, "no user": no_user, "no item": no_item}
    if table.has_header and table.first_row > 1:
        faults["a copy of the header"] = users.isin([names["user"]]) & items.isin([names["item"]])
    time = None
    if "time" in raw:
        time, faults["no time"] = tidy_times(raw.pop("time"), names["time"])
    if "clock" in raw:
        day = pc.replace_substring_regex(as_text(time, names["time"]), r" 00:00:00[.0]*$", "")
        time = pc.binary_join_element_wise(day, as_text(raw.pop("clock"), names["clock"]), " ")
    kept, counts = _sound_rows(faults, len(users))

    times = None if time is None else _times(time, kept, table, names["time"], config)
    del time
    pa.default_memory_pool().release_unused()
    log = Log.from_rows(users[kept], items[kept], times, None if events is None else events[kept])
    log = replace(log, columns=names).noting(*_describe(table, names, times))
    for reason, count in (table.left_out | counts).items():
        log = log.counting(reason, count)
    return log


def _sound_rows(faults: dict[str, Marks], size: int) -> tuple[Marks, dict[str, int]]:
    """The rows without a fault, and a count of the others by their first fault."""
    kept, counts = np.ones(size, bool), {}
    for reason, marks in faults.items():
        counts[reason] = int(np.count_nonzero(marks & kept))
        kept &= ~marks
    if not kept.any():
        causes = ", ".join(f"{plural(n, 'row')} with {why}" for why, n in counts.items() if n)
        hint = " Pass --time off to keep the file's order." if counts.get("no time") else ""
        raise UserError(f"The log has no interactions, only {causes}.{hint}")
    return kept, counts


def _times(
    column: pa.ChunkedArray, kept: Marks, table: Table, name: str, config: DataConfig
) -> Times:
    column = column if kept.all() else column.filter(kept)
    try:
        return read_times(column, config)
    except UnreadableTime as error:
        row = table.first_row + np.flatnonzero(kept)[error.index]
        raise UserError(
            f"Row {row:,} has {column[error.index].as_py()[:60]!r} in the column {name!r}, which "
            "is not a number or a full date like the other times. Correct it, choose another "
            "column with --time, or give the form, as in --set 'data.time_format=%d.%m.%Y %H:%M'."
        ) from error


def _describe(table: Table, names: dict[str, str], times: Times | None) -> list[str]:
    notes = [f"Read as {table.form}."]
    if table.sample:
        notes.append(f"Columns: {', '.join(f'{role} is {n!r}' for role, n in names.items())}.")
    if times is None:
        return [*notes, "There is no time column, so each user's items keep the file's order."]
    notes.append(f"Times are {times.format}.")
    later, earlier = times.ticks[1:], times.ticks[:-1]
    if (later <= earlier).all() and (later < earlier).sum() > 1 and (later == earlier).any():
        notes.append("The file runs from newest to oldest. Reverse it if its tied rows do too.")
    return notes


def _refuse_anonymous_user(log: Log) -> None:
    lengths = log.sequences.lengths
    user, rows = log.users.ids[lengths.argmax()], int(lengths.max())
    if user.lower() in PLACEHOLDERS and (rows >= _SUSPICIOUS_ROWS or len(lengths) == 1):
        raise UserError(
            f"The user with the most rows ({rows:,}) is called {user!r}, which usually marks a "
            f"missing id. Leave those rows out with --set 'data.missing_ids=[\"{user}\"]', or "
            "choose another column with --user. If it is a real user, pass "
            "--set 'data.missing_ids=[\"\"]'."
        )
