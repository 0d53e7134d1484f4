"""Ids that a format without quoting cannot hold are percent-encoded, as in a URL."""

from collections.abc import Callable
from urllib.parse import quote


def is_word(text: str) -> bool:
    """Whether splitting a file into lines, and a line at white space, leaves it whole."""
    return text.isprintable() and " " not in text


def escape(text: str, holds: Callable[[str], bool]) -> str:
    """`urllib.parse.unquote` undoes this."""
    if holds(text) and "%" not in text:
        return text
    quoted = quote(text, safe="")
    # A reserved word, such as NA, has only letters, which `quote` leaves alone.
    return quoted if holds(quoted) else f"%{ord(quoted[0]):02X}{quoted[1:]}"
