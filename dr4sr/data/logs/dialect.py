"""Find a text table's separator and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.columns import Role
from dr4sr.errors import UserError

SPACES = " "
_SEPARATORS = ("\t", "::", ",", ";", "|")
_SPELLED = {"tab": "\t", "\\t": "\t", "space": SPACES}
_MAX_FIELD = 2**24


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == SPACES:
        return map(str.split, lines)
    if len(separator) > 1:
        return (line.rstrip("\n").split(separator) for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_FIELD))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def sample_rows(head: list[str], separator: str) -> list[list[str]]:
    rows = []
    with suppress(csv.Error):  # Reading in full reports it, with the line.
        for row in split_rows(head, separator):
            rows.append([cell.strip() for cell in row])
    return rows


def find_separator(head: list[str], config: DataConfig, roles: list[Role]) -> str:
    if config.separator:
        if set(config.separator) & set('"\r\n'):
            raise UserError("data.separator cannot hold a quotation mark or a line break.")
        return _SPELLED.get(config.separator, config.separator)
    samples = {separator: sample_rows(head, separator) for separator in _SEPARATORS}
    for separator, rows in samples.items():
        if named_header(rows, roles) is not None:
            return separator

    def fit(separator: str) -> tuple[bool, int]:
        widths = [len(row) for row in samples[separator] if any(row)]
        split = [width for width in widths if width > 1]
        return 2 * len(split) > len(widths), max(Counter(split).values(), default=0)

    best = max(_SEPARATORS, key=fit)
    return best if fit(best)[0] else SPACES


def named_header(rows: list[list[str]], roles: list[Role]) -> int | None:
    """The row that names the most columns, if they are the first role's and at least one more."""
    named = {
        number: len({index for role in roles for index in role.matches(row)})
        for number, row in enumerate(rows)
        if roles and roles[0].matches(row)
    }
    return max((n for n in named if named[n] > 1), key=named.__getitem__, default=None)


def find_start(rows: list[list[str]], config: DataConfig, roles: list[Role]) -> tuple[int, bool]:
    """The row at which the table starts, below any titles, and whether it is a header."""
    if config.header != "absent" and (named := named_header(rows, roles)) is not None:
        return named, True
    filled = [number for number, row in enumerate(rows) if sum(map(bool, row)) > 1]
    if not filled:
        raise UserError(
            "The file has no rows of two or more columns. If it has an unusual separator, "
            "give it with --set data.separator=TEXT."
        )
    width = Counter(len(rows[number]) for number in filled).most_common(1)[0][0]
    start, *below = (number for number in filled if len(rows[number]) >= width)
    if config.header != "auto":
        return start, config.header == "present"
    return start, _is_header(rows[start], [rows[number] for number in below], roles)


def _is_header(first: list[str], below: list[list[str]], roles: list[Role]) -> bool:
    columns = list(zip(first, *below, strict=False))
    if any(top and top in rest for top, *rest in columns if not top.isdecimal()):
        return False
    if any(role.matches(first) for role in roles):
        return True
    if not below:
        return not any(re.search(r"\d", cell) for cell in first)
    # Names have no digits where the values all do.
    tops = [top for top, *rest in columns if top and all(re.search(r"\d", cell) for cell in rest)]
    could_be_numbering = len(first) > 2 and first == [str(n) for n in range(len(first))]
    if tops and not could_be_numbering:
        return not all(re.search(r"\d", top) for top in tops)
    if not any(role.given for role in roles):
        return False
    raise UserError(
        f"The first row, {', '.join(first)[:120]!r}, could be a header or data. Say which with "
        "--set data.header=present or --set data.header=absent."
    )
