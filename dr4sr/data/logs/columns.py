"""Decide which column is the user, the item, the time and the event type."""

import re
from dataclasses import dataclass

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.names import NOT_TIMES, candidates, key
from dr4sr.data.logs.table import Table
from dr4sr.errors import UserError

_OFF = "off"
_CLOCK = re.compile(r"\d{1,2}:\d\d[\d:.,]*\s*([ap]m)?", re.IGNORECASE)
_NUMBER_OR_DATE = re.compile(r"-?\d[\d\s.,:/+TZe-]*|.*\b(19|20)\d\d\b.*|.*\d:\d\d.*")
_SHOWN_COLUMNS = 30


@dataclass(frozen=True)
class Role:
    name: str
    # What the user said, and how the user can say it.
    given: str | None
    option: str

    def matches(self, names: list[str]) -> list[int]:
        """The columns that a header with these names offers for the role."""
        if self.given is None or self.given.isdecimal():
            return candidates(self.name, names)
        exact = [index for index, name in enumerate(names) if name == self.given]
        return exact or [index for index, name in enumerate(names) if key(name) == key(self.given)]

    def find(self, table: Table) -> int | None:
        if self.given is not None and self.given.lower() == _OFF:
            return None
        if self.given is not None and self.given.isdecimal():
            found = [int(self.given) - 1] if 1 <= int(self.given) <= len(table.names) else []
        else:
            found = self.matches(table.names)
        if len(found) > 1:
            raise UserError(
                f"More than one column could be the {self.what}: {listed(table, found)}. "
                f"Choose with {self.option}COLUMN (a name, or a number from 1)."
            )
        if not found and self.given is not None:
            raise UserError(f"{self.option}{self.given}: there is no such column. {shown(table)}")
        return found[0] if found else None

    def require(self, table: Table) -> int:
        if (found := self.find(table)) is None:
            raise UserError(
                f"No column is recognised as the {self.what}. Name it with {self.option}COLUMN "
                f"(a name, or a number from 1). {shown(table)}"
            )
        return found

    @property
    def what(self) -> str:
        return self.name.removeprefix("catalogue_")


def log_roles(config: DataConfig) -> list[Role]:
    names = ("user", "item", "time", "event")
    return [Role(name, getattr(config, name), f"--{name} ") for name in names]


def choose_columns(table: Table, config: DataConfig) -> dict[str, int]:
    """Each role's column. `clock` is a time of day that stands apart from its date."""
    if not table.names:
        raise UserError("The log has no interactions: it has no columns.")
    user, item, time, event = log_roles(config)
    if not table.has_header and not (config.user and config.item):
        raise UserError(
            "The log has no header, so the order of its columns cannot be known. Give their "
            "numbers, as in --user 1 --item 2 --time 3. If each line is a user and then that "
            f"user's items, pass --set data.layout=sequences. {shown(table)}"
        )
    chosen = {"user": user.require(table), "item": item.require(table)}
    if (found := event.find(table)) is not None and (config.event or found not in chosen.values()):
        chosen["event"] = found
    chosen |= _time_columns(table, time, taken=set(chosen.values()))
    if len(set(chosen.values())) < len(chosen):
        uses = ", ".join(f"--{role} {table.names[index]}" for role, index in chosen.items())
        raise UserError(f"One column is used twice: {uses}. Give each its own.")
    return chosen


def _time_columns(table: Table, role: Role, taken: set[int]) -> dict[str, int]:
    if role.given and "+" in role.given and role.given not in table.names:
        date, clock = (Role("time", part, role.option) for part in role.given.split("+", 1))
        return {"time": date.require(table), "clock": clock.require(table)}
    if role.given is None and len(pair := role.matches(table.names)) == 2:
        pair.sort(key=lambda index: _mostly(_CLOCK, table, index))
        if [_mostly(_CLOCK, table, index) for index in pair] == [False, True]:
            return {"time": pair[0], "clock": pair[1]}
    if (found := role.find(table)) is not None:
        return {"time": found}
    # Falling back on file order is only safe when no column could be a time.
    possible = [
        index
        for index, name in enumerate(table.names)
        if index not in taken
        and key(name) not in NOT_TIMES
        and _mostly(_NUMBER_OR_DATE, table, index)
    ]
    if possible and role.given is None:
        raise UserError(
            f"No column is recognised as the time, but it could be {listed(table, possible)}. "
            "Name it with --time COLUMN, or pass --time off if the rows are already in order."
        )
    return {}


def _mostly(pattern: re.Pattern[str], table: Table, index: int) -> bool:
    values = [row[index] for row in table.sample if row[index]]
    return 2 * sum(bool(pattern.fullmatch(value)) for value in values) > len(values)


def listed(table: Table, indices: list[int]) -> str:
    return " or ".join(repr(table.names[index]) for index in indices)


def shown(table: Table) -> str:
    cells = table.names if table.has_header or not table.sample else table.sample[0]
    text = ", ".join(f"{n} {cell[:40]!r}" for n, cell in enumerate(cells[:_SHOWN_COLUMNS], 1))
    return f"{'The columns are' if table.has_header else 'The first row is'}: {text}."
