"""One user a line: the user's id, then the items in order."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.dialect import SPACES, SPELLED, find_separator, sample_rows
from dr4sr.data.logs.files import TextFile
from dr4sr.data.logs.header import named_header
from dr4sr.data.logs.lists import list_form, list_lengths, split_cells
from dr4sr.data.logs.names import candidates
from dr4sr.data.logs.roles import log_roles
from dr4sr.data.logs.table import Table, to_columns
from dr4sr.errors import UserError

USER_LINES = "a user and then that user's items on each line"
_AFTER_USER = r"[^\s:,;|]+\s*?(::|[:,;|]| (?!\s*[:,;|]))"


def is_user_lines(file: TextFile, config: DataConfig) -> bool:
    if config.layout != "auto":
        return config.layout == "sequences"
    head, roles = file.head(), log_roles(config)
    as_table = sample_rows(head, find_separator(head, config, roles))
    if any(role.given for role in roles) or named_header(as_table, roles) is not None:
        return False
    separator = _after_user(head, config)
    rows = [row for line in head if len(row := _cells(line, separator)) > 1]
    widths, users_differ = {len(row) for row in rows}, len({row[0] for row in rows}) == len(rows)
    if separator != SPACES:
        return widths == {2} and users_differ and list_form([row[1] for row in rows]) is not None
    if widths == {2}:  # Pairs mean the same in either layout.
        return find_separator(head, config, roles) == SPACES or users_differ
    # Lines of one length may be a table, unless the same ids turn up at every place.
    places = [set(place) for place in zip(*rows, strict=False)][1:]
    counts = Counter(item for place in places for item in place)
    shared = all(any(counts[item] > 1 for item in place) for place in places)
    return users_differ and (len(widths) > 1 or (len(places) > 2 and shared))


def user_lines_table(file: TextFile, config: DataConfig) -> Table:
    if any(role.given for role in log_roles(config)):
        raise UserError("data.layout=sequences has no columns: drop --user, --item and --time.")
    head = file.head()
    separator = _after_user(head, config)
    rows = [row for line in head if (row := _cells(line, separator))]
    has_header = config.header == "present" or (
        config.header == "auto" and bool(candidates("user", rows[0][:1]))
    )
    inner = _between_items(rows[has_header:], separator, config.list_separator)

    def users_and_cells() -> Iterator[tuple[str, list[str]]]:
        with file.text() as lines:
            rows = filter(None, (_cells(line, separator) for line in lines))
            for user, *cells in islice(rows, has_header, None):
                if inner and separator == SPACES:
                    cells = [" ".join(cells)]
                # A user without items becomes a row without one, and is counted as such.
                yield user, [cell for cell in cells if cell] or [""]

    def read(indices: Sequence[int]) -> list[pa.ChunkedArray]:
        users, lists = to_columns(users_and_cells(), [pa.string(), pa.list_(pa.string())])
        if inner and config.layout == "auto" and len(users.unique()) < len(users):
            raise UserError(
                f"{file.path} starts like a list of items for each user, but users repeat. Pass "
                "--set data.layout=sequences, or --user 1 --item 2 if each line has one item."
            )
        if inner:
            users = users.take(np.repeat(np.arange(len(users)), list_lengths(lists)))
            lists = split_cells(pc.list_flatten(lists), "item", inner)
        return [[users, lists][index] for index in indices]

    return Table(["user", "item"], [], read, USER_LINES)


def _after_user(head: list[str], config: DataConfig) -> str:
    """What ends the user's id."""
    if config.separator:
        return find_separator(head, config, [])
    lines = [line.strip() for line in head if line.strip()]
    marks = Counter(match[1] for line in lines if (match := re.match(_AFTER_USER, line)))
    mark = marks.most_common(1)[0][0] if marks else SPACES
    tabs = [line.count("\t") for line in lines]
    if 2 * np.count_nonzero(tabs) > len(lines) and (mark != ":" or set(tabs) == {1}):
        return "\t"
    if mark != ":":
        return mark
    # The colon may be part of an id, as in `user:1 item:7`.
    before = [line.partition(":")[0] for line in lines]
    first_words = [line.split()[0] for line in lines]
    if any(line.count(":") > 1 for line in lines) and not all(w.endswith(":") for w in first_words):
        return find_separator(head, config, [])
    if len(set(before)) == len(before):
        return ":"
    if len(set(before)) == 1 or find_separator(head, config, []) != SPACES:
        return find_separator(head, config, [])
    raise UserError(
        f"In lines such as {lines[0][:60]!r}, the colon could end the user's id or be part of "
        "it. Pass --set data.layout=sequences, with data.separator=: or data.separator=space."
    )


def _between_items(rows: list[list[str]], separator: str, given: str | None) -> str | None:
    """The items' own separator, as in `u1<TAB>a,b,c`, if it is not the one after the user."""
    if given:
        return None if given == "off" else SPELLED.get(given, given)
    rests = [SPACES.join(row[1:]) for row in rows if row[1:]]
    if separator != SPACES:
        return list_form(rests) if all(len(row) <= 2 for row in rows) else None
    has_bare_spaces = any(re.search(r"^(?!\[).*[^,;|] ", rest) for rest in rests)
    return None if has_bare_spaces else list_form(rests)


def _cells(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return line.split()
    # A line at a time, so that a quotation mark cannot swallow the next user.
    cells = sample_rows([line], separator)[0] if '"' in line else line.split(separator)
    return [cell.strip() for cell in cells] if line.strip() else []
