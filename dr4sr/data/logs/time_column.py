"""Decide which columns order a log."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.data.logs.names import NOT_TIMES, OTHER_MOMENTS, candidates, is_usual, key
from dr4sr.data.logs.roles import Role, listed
from dr4sr.data.logs.table import Table, mostly
from dr4sr.errors import UserError

_CLOCK = r"(?i)\d{1,2}:\d\d[\d:.,]*\s*([ap]m)?"
_NUMBER_OR_DATE = r"-?\d[\d\s.,:/+|TZe-]*|.*\b(19|20)\d\d\b.*|.*\d:\d\d.*"
_DATE = r".*(\d{1,4}[./-]\d\d?[./-]\d{2,4}|[a-zA-Z]{3}.*\b(19|20)\d\d\b).*|(19|20)\d\d[01]\d[0-3]\d"
_HAS_CLOCK = r".*\d:\d\d.*"
_EPOCH = r"([89]\d{8}|[12]\d{9})(\d{3}){0,3}(\.\d+)?"
_MIDNIGHT = r".*[ T]00:00(:00[.0]*)?\s*(Z|UTC|[+-][\d:]+)?"
_DAY_SECONDS = 86_400


def time_columns(table: Table, role: Role, taken: set[int]) -> dict[str, int]:
    """`time`; `clock`, a time of day that stands apart; and `sort key 2` and so on, for ties."""
    if role.given is None:
        return _guess(table, role, [i for i in range(len(table.names)) if i not in taken])
    if "+" not in role.given or role.given in table.names:
        return {} if (found := role.find(table)) is None else {"time": found}
    time, *keys = (
        Role("time", part.strip(), role.option).require(table) for part in role.given.split("+")
    )
    chosen = {"time": time}
    if mostly(_CLOCK, table.values(keys[0])):
        chosen["clock"] = keys.pop(0)
    return chosen | {f"sort key {number}": index for number, index in enumerate(keys, 2)}


def _guess(table: Table, role: Role, free: list[int]) -> dict[str, int]:
    named = [index for index in free if is_usual("time", table.names[index])]
    unnamed = [
        index
        for index in free
        if index not in named
        and key(table.names[index]) not in NOT_TIMES
        and mostly(_NUMBER_OR_DATE, table.values(index))
    ]
    clocks = [index for index in named if mostly(_CLOCK, table.values(index))]
    if len(named + unnamed) > 1 and not clocks:
        varied = [index for index in named if not _is_constant(table, index)]
        named = varied if varied or unnamed else named[:1]

    timestamps = [index for index in named if _is_timestamp(table, index)]
    best = _most_telling(table, timestamps or [i for i in named if i not in clocks] or named)
    if timestamps:
        return _only(table, best)
    if len(clocks) == 1 and len(best) == 1 and best != clocks:
        return {"time": best[0], "clock": clocks[0]}

    # What is named gives only days or places, so a column with any other name may be finer.
    rivals = [i for i in unnamed if _is_timestamp(table, i) or mostly(_CLOCK, table.values(i))]
    if not any(mostly(f"{_DATE}|{_EPOCH}", table.values(index)) for index in best):
        rivals = rivals or [index for index in unnamed if mostly(_DATE, table.values(index))]
    rivals = [index for index in rivals if not _is_constant(table, index)]
    if len(rivals) == 1 and _is_timestamp(table, rivals[0]):
        name = key(table.names[rivals[0]])
        if re.search("time|(at|on|ts|date|stamp|when)$", name) and not OTHER_MOMENTS.search(name):
            return {"time": rivals[0]}
    if best:
        return _only(table, best + rivals)
    if unnamed:  # Falling back on file order is only safe when no column could be a time.
        raise UserError(
            f"No column is recognised as the time, but it could be {listed(table, unnamed)}. "
            f"Name it with {role.option}COLUMN, or several sort keys with {role.option}FIRST+SECOND"
            ", or pass --time off if the rows are already in order."
        )
    return {}


def _most_telling(table: Table, indices: list[int]) -> list[int]:
    return [indices[found] for found in candidates("time", [table.names[i] for i in indices])]


def _only(table: Table, indices: list[int]) -> dict[str, int]:
    if len(indices) > 1:
        raise UserError(
            f"More than one column could be the time: {listed(table, indices)}. Choose with "
            "--time COLUMN (a name, or a number from 1), or sort by several with --time A+B."
        )
    return {"time": indices[0]}


def _is_timestamp(table: Table, index: int) -> bool:
    """Whether the column gives both a day and a time of day."""
    values = [value.partition("|")[0] for value in table.values(index)]
    if mostly(_EPOCH, values):
        epochs = [int(match[1]) for value in values if (match := re.fullmatch(_EPOCH, value))]
        is_id = re.search("(id|no|number|code|phone)$", key(table.names[index]))
        return not is_id and any(seconds % _DAY_SECONDS for seconds in epochs)
    has_clock = mostly(_DATE, values) and mostly(_HAS_CLOCK, values)
    return has_clock and not all(re.fullmatch(_MIDNIGHT, value) for value in values)


def _is_constant(table: Table, index: int) -> bool:
    if len(set(table.values(index))) > 1:
        return False
    # The first rows of a busy, sorted log share one time, so only the whole column can tell.
    (column,) = table.read([index])
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        return pa.types.is_null(column.type)
    values = pc.unique(column.cast(pa.string()).fill_null(""))
    return len(column) > 1 and pc.sum(pc.not_equal(values, "")).as_py() <= 1
