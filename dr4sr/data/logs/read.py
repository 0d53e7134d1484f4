"""From a file, a folder or a DataFrame to a log."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.config.data import DataConfig
from dr4sr.data.log import Log, Marks, Rows, Times, plural
from dr4sr.data.logs.columns import choose_columns
from dr4sr.data.logs.conditions import doubtful_columns, parse_conditions, refuse_non_interactions
from dr4sr.data.logs.dates import UnreadableTime
from dr4sr.data.logs.files import reading
from dr4sr.data.logs.formats import open_table
from dr4sr.data.logs.history import prepend_histories, refuse_growing_lists
from dr4sr.data.logs.ids import PLACEHOLDERS, as_ids, as_text, merge_spellings, refuse_rounded
from dr4sr.data.logs.lists import as_lists, expand, is_list, item_lists
from dr4sr.data.logs.roles import log_roles
from dr4sr.data.logs.table import Table
from dr4sr.data.logs.times import read_times, tidy_times
from dr4sr.data.logs.typed import frame_table
from dr4sr.data.sequences import Ints
from dr4sr.errors import UserError

Columns = dict[int, pa.ChunkedArray]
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
    chosen, conditions = choose_columns(table, config), parse_conditions(table, config)
    names = {role: table.names[index] for role, index in chosen.items()}
    used = {*chosen.values(), *(condition.column for condition in conditions)}
    doubtful = doubtful_columns(table, config, settled=used)
    columns, origins = _one_item_a_row(table, chosen, sorted({*used, *doubtful}), config)
    unmet = {
        f"not {condition.text} (data.where)": ~condition.holds(
            columns[condition.column], table.names[condition.column], config
        )
        for condition in conditions
    }
    # Each column is let go as soon as it is converted, since text takes the most memory.
    raw = {role: columns.pop(index) for role, index in chosen.items()}
    users, items = (as_ids(raw.pop(role), names[role]) for role in ("user", "item"))
    events = merge_spellings(as_ids(raw.pop("event"), names["event"])) if "event" in raw else None

    no_user, no_item = (ids.isin(["", *config.missing_ids]) for ids in (users, items))
    faults = {"no user and no item": no_user & no_item, "no user": no_user, "no item": no_item}
    if table.has_header:
        faults["a copy of the header"] = users.isin([names["user"]]) & items.isin([names["item"]])
    keys, faults["no time"] = _sort_keys(raw, names, len(users))
    kept, counts = _sound_rows(faults | unmet, len(users))
    for index in doubtful:
        refuse_non_interactions(columns.pop(index), kept, table.names[index])

    def source_rows() -> Ints:
        return np.flatnonzero(kept) if origins is None else origins[kept]

    times = _times(keys, kept, config, lambda row: table.locate(source_rows()[row]))
    if origins is not None and times is not None and not _varies_within(origins[kept], times):
        times = times.breaking_ties([np.arange(len(times.ticks))])  # A list gives its own order.
    pa.default_memory_pool().release_unused()
    parts = table.parts()
    rows = Rows(
        users[kept],
        items[kept],
        times,
        None if events is None else events[kept],
        None if parts is None else parts[source_rows()],
    )
    refuse_rounded(rows.users, names["user"])
    refuse_rounded(rows.items, names["item"])
    if "history" in raw:
        histories = as_lists(raw["history"].filter(kept), names["history"], config.list_separator)
        rows = prepend_histories(rows, histories, names["history"])
    log = replace(Log.from_rows(rows), columns=names).noting(*_describe(table, names, times))
    for reason, count in (table.left_out | counts).items():
        log = log.counting(reason, count)
    return log


def _one_item_a_row(
    table: Table, chosen: dict[str, int], indices: list[int], config: DataConfig
) -> tuple[Columns, Ints | None]:
    """The columns and, if lists were expanded, the row of the table that each row came from."""
    columns = dict(zip(indices, table.read(indices), strict=True))
    user, item = chosen["user"], chosen["item"]
    if not len(columns[user]):
        raise UserError("The log has no interactions: there are no rows below its header.")
    lists = item_lists(columns[item], columns[user], table.names[item], config.list_separator)
    if lists is None:
        return columns, None
    refuse_growing_lists(columns[user], lists, table.names[item])
    whole = {chosen.get("history"), None if is_list(columns[user]) else user}
    return expand(columns | {item: lists}, lists, table, whole)


def _sort_keys(
    raw: dict[str, pa.ChunkedArray], names: dict[str, str], size: int
) -> tuple[dict[str, pa.ChunkedArray], Marks]:
    """The columns that order the rows, by name, and the rows that lack one of them."""
    keys, missing = {}, np.zeros(size, bool)
    for role in [role for role in raw if role.startswith(("time", "sort key"))]:
        keys[names[role]], absent = tidy_times(raw.pop(role), names[role])
        missing |= absent
    if "clock" in raw:
        name, clock = names["time"], as_text(raw.pop("clock"), names["clock"])
        day = pc.replace_substring_regex(as_text(keys[name], name), r" 00:00:00[.0]*$", "")
        keys[name] = pc.binary_join_element_wise(day, clock, " ")
    return keys, missing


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
    keys: dict[str, pa.ChunkedArray], kept: Marks, config: DataConfig, locate: Callable[[int], str]
) -> Times | None:
    """Empties `keys`. The first is the time, and the others order its ties."""
    read: list[Times] = []
    for name in list(keys):
        column = keys.pop(name) if kept.all() else keys.pop(name).filter(kept)
        try:
            read.append(read_times(column, DataConfig() if read else config))
        except UnreadableTime as error:
            raise UserError(
                f"{locate(error.index)} has {column[error.index].as_py()[:60]!r} in the column "
                f"{name!r}, which is not a number or a full date like the other times. Correct it, "
                "choose another column with --time, or give the form, as in "
                "--set 'data.time_format=%d.%m.%Y %H:%M'."
            ) from error
    return read[0].breaking_ties([times.ticks for times in read[1:]]) if read else None


def _varies_within(origins: Ints, times: Times) -> bool:
    return bool(((np.diff(origins) == 0) & (np.diff(times.ticks) != 0)).any())


def _describe(table: Table, names: dict[str, str], times: Times | None) -> list[str]:
    notes = [f"Read as {table.form}.", *sorted(table.notes)]
    if table.sample:
        notes.append(f"Columns: {', '.join(f'{role} is {n!r}' for role, n in names.items())}.")
    if times is None:
        return [*notes, "There is no time column, so each user's items keep the file's order."]
    notes.append(f"Times are {times.format}.")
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
