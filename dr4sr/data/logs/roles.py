"""A part that a column can play, such as the user, and how its column is found."""

from dataclasses import dataclass

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.names import candidates, key
from dr4sr.data.logs.table import Table
from dr4sr.errors import UserError

_OFF = "off"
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
            raise self.unrecognised(table)
        return found

    def unrecognised(self, table: Table) -> UserError:
        return UserError(
            f"No column is recognised as the {self.what}. Name it with {self.option}COLUMN "
            f"(a name, or a number from 1). {shown(table)}"
        )

    @property
    def what(self) -> str:
        return self.name.removeprefix("catalogue_")


def log_roles(config: DataConfig) -> list[Role]:
    names = ("user", "item", "time", "event")
    history = Role("history", config.history, "--set data.history=")
    return [*(Role(name, getattr(config, name), f"--{name} ") for name in names), history]


def listed(table: Table, indices: list[int]) -> str:
    return " or ".join(repr(table.names[index]) for index in indices)


def shown(table: Table) -> str:
    cells = table.names if table.has_header or not table.sample else table.sample[0]
    text = ", ".join(f"{n} {cell[:40]!r}" for n, cell in enumerate(cells[:_SHOWN_COLUMNS], 1))
    return f"{'The columns are' if table.has_header else 'The first row is'}: {text}."
