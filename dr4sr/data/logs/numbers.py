"""Times written as numbers. They are parsed as decimals, since a float would merge close ones."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dr4sr.data.log import Times
from dr4sr.data.sequences import Ints
from dr4sr.errors import UserError

_MARKS = {"decimal-point": (".", ","), "decimal-comma": (",", ".")}
NUMBER_FORMATS = tuple(_MARKS)
_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
# 1979 to 2103. Numbers outside it in every unit are taken as a plain order.
_EPOCH_SECONDS = (3e8, 4.2e9)
# 1990, 2050 and 1970, in a spreadsheet's count of days.
_SERIAL_DAYS, _SERIAL_EPOCH = (32_874, 54_789), 25_569
_LARGEST_TICK = 9.2e18
_ROUNDED = r"^\d(\.\d{0,5})?[eE]\+?\d+$"


def number_pattern(point: str = ".,", group: str = ".,") -> str:
    whole = rf"(\d+|\d{{1,3}}([{group}' \x{{a0}}\x{{202f}}]\d{{3}})+)"
    return rf"^-?{whole}([{point}]\d*)?([eE][-+]?\d+)?$"


def read_numbers(texts: pa.ChunkedArray, time_format: str | None) -> Times:
    if time_format is not None or not _all_match(texts, r"^-?\d+(\.\d*)?([eE][-+]?\d+)?$"):
        texts = _with_decimal_point(texts, time_format)
    if 2 * pc.sum(pc.match_substring_regex(texts, _ROUNDED)).as_py() > len(texts):
        raise UserError(
            f"The times have been rounded, as in {texts[0].as_py()!r}, which a spreadsheet does "
            "to long numbers. Export them in full, or pass --time off to keep the file's order."
        )
    largest = pc.max(pc.abs(texts.cast(pa.float64()))).as_py()
    if largest >= _LARGEST_TICK:
        raise UserError(
            f"The time {largest:g} is too large. Check that --time is the right column."
        )
    decimals = int(math.log10(_LARGEST_TICK / max(largest, 1)))
    exact = [chunk.cast(pa.decimal128(38, decimals), safe=False) for chunk in texts.chunks]
    # A decimal is a 128-bit count of ticks, whose low half comes first.
    ticks = [
        np.frombuffer(part.buffers()[1], np.int64, 2 * len(part))[::2] for part in exact if part
    ]
    return numeric_times(np.concatenate(ticks), decimals)


def numeric_times(ticks: Ints, decimals: int = 0) -> Times:
    low, high = (bound * 10**decimals for bound in _EPOCH_SECONDS)
    counts = {
        unit: np.count_nonzero((ticks >= low * scale) & (ticks < high * scale))
        for unit, scale in _UNITS.items()
    }
    units = [unit for unit, count in counts.items() if count]
    if len(units) > 1 and sum(counts.values()) > 0.99 * len(ticks):
        raise UserError(
            f"The times mix {' and '.join(units)} since 1970. Convert them to one unit, or pass "
            "--time off to keep the file's order."
        )
    for unit in units:
        if 2 * counts[unit] > len(ticks):
            return Times(ticks, decimals, f"{unit} since 1970", _UNITS[unit] * 10**decimals)
    return _serial_dates(ticks / 10**decimals) or Times(ticks, decimals, "plain numbers")


def _serial_dates(days: NDArray[np.float64]) -> Times | None:
    """A spreadsheet keeps milliseconds. Whole numbers could as well be those of orders."""
    low, high = _SERIAL_DAYS
    if not ((days >= low) & (days < high)).all() or not (days % 1).any():
        return None
    milliseconds = np.rint((days - _SERIAL_EPOCH) * 86_400_000).astype(np.int64)
    return Times(milliseconds, 3, "a spreadsheet's serial dates", 10**3)


def _with_decimal_point(texts: pa.ChunkedArray, time_format: str | None) -> pa.ChunkedArray:
    fitting = [
        marks
        for name, marks in _MARKS.items()
        if time_format in (None, name) and _all_match(texts, number_pattern(*marks))
    ]
    marked = texts.filter(pc.match_substring_regex(texts, "[.,]"))
    if not fitting or (len(fitting) > 1 and len(marked)):
        raise UserError(
            f"In times such as {marked[0].as_py()!r}, the decimal mark is unclear. Write them "
            "all one way, and pass --set data.time_format=decimal-point or decimal-comma."
        )
    point, _ = fitting[0]
    return pc.replace_substring(
        pc.replace_substring_regex(texts, rf"[^\deE+{point}-]", ""), point, "."
    )


def _all_match(texts: pa.ChunkedArray, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(texts, pattern)).as_py()
