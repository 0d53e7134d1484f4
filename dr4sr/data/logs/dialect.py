"""Find a text table's separator from its first lines."""

import csv
import re
from collections import Counter
from contextlib import suppress

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.header import named_header
from dr4sr.data.logs.roles import Role
from dr4sr.errors import UserError

SPACES = " "
SPELLED = {"tab": "\t", "\\t": "\t", "space": SPACES}
_SEPARATORS = ("\t", "::", ",", ";", "|")
_LONGEST_VALUE = 2**24


def delimiter_of(separator: str) -> str:
    """Arrow splits at one byte, so a control character stands in for a longer separator."""
    return separator if len(separator.encode()) == 1 else "\x01"


def normalize(lines: str, separator: str) -> str:
    """The lines with one delimiter between cells."""
    if separator == SPACES:
        return "\n".join([" ".join(line.split()) for line in lines.split("\n")])
    return lines.replace(separator, delimiter_of(separator))


def sample_rows(head: list[str], separator: str, quoting: str = "auto") -> list[list[str]]:
    """A rough reading, good enough to find the separator and the header."""
    lines, delimiter = [normalize(line, separator) for line in head], delimiter_of(separator)
    plain = [line.rstrip("\n").split(delimiter) for line in lines]
    if quoting == "none" or delimiter != separator:
        return plain
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_VALUE))
    quoted: list[list[str]] = []
    with suppress(csv.Error):  # Reading in full reports it, with the row.
        quoted.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    swallowed = len(quoted) < len(plain) and _fit(plain)[0] and _fit(plain) > _fit(quoted)
    return [[cell.strip('"') for cell in row] for row in plain] if swallowed else quoted


def find_separator(head: list[str], config: DataConfig, roles: list[Role]) -> str:
    if config.separator:
        if re.search('["\r\n]', config.separator):
            raise UserError("data.separator cannot hold a quotation mark or a line break.")
        return SPELLED.get(config.separator, config.separator)
    samples = {separator: sample_rows(head, separator, config.quoting) for separator in _SEPARATORS}
    for separator, rows in samples.items():
        if named_header(rows, roles) is not None:
            return separator
    best = max(_SEPARATORS, key=lambda separator: _fit(samples[separator]))
    return best if _fit(samples[best])[0] else SPACES


def _fit(rows: list[list[str]]) -> tuple[bool, int]:
    """Whether most rows are split, and how many of those have the commonest width."""
    widths = [len(row) for row in rows if "".join(row).strip()]
    split = [width for width in widths if width > 1]
    return 2 * len(split) > len(widths), max(Counter(split).values(), default=0)
