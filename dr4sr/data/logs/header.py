"""Find where a table starts among the first rows of a file or a sheet."""

import re
from collections import Counter

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.roles import Role
from dr4sr.data.logs.table import Table
from dr4sr.errors import UserError


def table_below_titles(
    rows: list[list[str]], config: DataConfig, roles: list[Role], form: str
) -> tuple[Table, int]:
    """A table that still lacks its `read`, and the number of rows above its data."""
    rows = [[cell.strip() for cell in row] for row in rows]
    start, has_header = _find_start(rows, config, roles)
    width, top = len(rows[start]), start + has_header
    return Table(
        names=rows[start] if has_header else [str(number + 1) for number in range(width)],
        sample=[(row + [""] * width)[:width] for row in rows[top:] if any(row)],
        read=lambda _: [],
        form=f"{form}, with {'a' if has_header else 'no'} header",
        has_header=has_header,
        locate=lambda row: f"Row {top + row + 1:,}",
        left_out={"above the table": start},
    ), top


def named_header(rows: list[list[str]], roles: list[Role]) -> int | None:
    """The row that names the most columns, if they are the first role's and at least one more."""
    named = {
        number: len({index for role in roles for index in role.matches(row)})
        for number, row in enumerate(rows)
        if roles and roles[0].matches(row)
    }
    return max((n for n in named if named[n] > 1), key=named.__getitem__, default=None)


def _find_start(rows: list[list[str]], config: DataConfig, roles: list[Role]) -> tuple[int, bool]:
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
