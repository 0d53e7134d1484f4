"""Check the quotation marks of delimited text, since a CSV parser lets a stray one swallow rows."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

_QUOTED = re.compile(r'"(?:[^"]++|"")*+(?P<closing>"?)')
_LONGEST_VALUE = 2**24


class StrayQuote(Exception):
    """Carries the index of the row in its block."""

    def __init__(self, row: int) -> None:
        self.row = row


def check_quotes(
    block: str, delimiter: str, more: Callable[[int], str], is_row: Callable[[str], bool]
) -> str:
    """The block up to the end of a row, with no spaces before an opening mark.

    `more` gives the next lines, and `is_row` says whether a line is a full row by itself.
    """
    if '"' not in block or _each_line_is_well_quoted(block, delimiter):
        return block
    padding, value_ends = " ".strip(delimiter), re.compile(rf" *[{re.escape(delimiter)}\n]")
    pieces, copied, position, quoted_breaks = [], 0, 0, 0
    while match := _QUOTED.search(block, position):
        start, end = match.span()
        while start and block[start - 1] == padding:
            start -= 1
        if start and block[start - 1] not in (delimiter, "\n"):  # Such as the mark for inches.
            position = match.start() + 1
            continue
        if not match["closing"] and end - start < _LONGEST_VALUE and (lines := more(end - start)):
            block += lines
            continue
        breaks = match[0].count("\n")
        if not value_ends.match(block, end) or (breaks and _spans_rows(block, start, end, is_row)):
            raise StrayQuote(block.count("\n", 0, start) - quoted_breaks)
        pieces += [block[copied:start], match[0]]
        copied, position, quoted_breaks = end, end, quoted_breaks + breaks
    return "".join([*pieces, block[copied:]])


def _each_line_is_well_quoted(block: str, delimiter: str) -> bool:
    """The usual case, which Arrow's regular expressions tell far faster than a loop does."""
    ends = rf"\x{{{ord(delimiter):x}}}\n"
    value = rf'"([^"\n]|"")*"| *([^" {ends}][^{ends}]*)?'
    return pc.match_substring_regex(pa.scalar(block), rf"^(({value})[{ends}])*$").as_py()


def _spans_rows(block: str, start: int, end: int, is_row: Callable[[str], bool]) -> bool:
    first, *others = block[block.rfind("\n", 0, start) + 1 : block.find("\n", end)].split("\n")
    return is_row(first) and any(map(is_row, others))
