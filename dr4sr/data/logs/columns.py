"""Decide which column is the user, the item, the event type, the history and the time."""

import re

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.lists import list_form
from dr4sr.data.logs.names import is_usual
from dr4sr.data.logs.roles import Role, log_roles, shown
from dr4sr.data.logs.table import Table
from dr4sr.data.logs.time_column import time_columns
from dr4sr.errors import UserError


def choose_columns(table: Table, config: DataConfig) -> dict[str, int]:
    """Each role's column. See `time_columns` for the roles that order the rows."""
    if not table.names:
        raise UserError("The log has no interactions: it has no columns.")
    user, item, time, event, history = log_roles(config)
    if not table.has_header and not (config.user and config.item):
        raise UserError(
            "The log has no header, so the order of its columns cannot be known. Give their "
            "numbers, as in --user 1 --item 2 --time 3. If each line is a user and then that "
            f"user's items, pass --set data.layout=sequences. {shown(table)}"
        )
    chosen = {"user": user.require(table)}
    others = {chosen["user"], *time.matches(table.names), *event.matches(table.names)}
    chosen["item"] = _item_column(table, item, history, len(table.names) - len(others))
    if (found := event.find(table)) is not None and (config.event or found not in chosen.values()):
        chosen["event"] = found
    if (found := _history_column(table, history, chosen["item"])) is not None:
        chosen["history"] = found
    chosen |= time_columns(table, time, taken=set(chosen.values()))
    if len(set(chosen.values())) < len(chosen):
        uses = ", ".join(f"{role} is {table.names[index]!r}" for role, index in chosen.items())
        raise UserError(f"One column is used twice: {uses}. Give each its own.")
    return chosen


def _item_column(table: Table, item: Role, history: Role, spare_columns: int) -> int:
    # A history is the whole sequence only if no other column could hold its target.
    if spare_columns == 1 and item.find(table) is None and history.find(table) is not None:
        return history.require(table)
    found = item.require(table)
    if item.given or spare_columns == 1 or not is_usual("doubtful_item", table.names[found]):
        return found
    if list_form(table.values(found)) is None and _history_column(table, history, found) is None:
        raise item.unrecognised(table)
    return found


def _history_column(table: Table, role: Role, item: int) -> int | None:
    if (found := role.find(table)) is None or role.given:
        return found
    # A column called `sequence` may count the rows, and one called `prefix` may hold `Dr`.
    values, items = table.values(found), set(table.values(item))
    has_lists = any(re.search(r"^\[|\S[\s,;|]+\S", value) for value in values)
    has_items = any(value in items and not value.isdecimal() for value in values)
    return (
        found
        if found != item and (has_lists or has_items or "list" in table.names[found])
        else None
    )
