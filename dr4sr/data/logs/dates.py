"""Times written as dates.

A log has many distinct times but few distinct days. So the time of day is cut out of the whole
column at once, and only what is left, a day and perhaps a zone, is parsed value by value.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from dr4sr.config.data import DataConfig
from dr4sr.data.log import Times
from dr4sr.data.sequences import Ints
from dr4sr.errors import UserError

DATE_ORDERS = {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd"}
_NANOSECONDS = 10**9
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PARTS = (
    r"(?is)^(?P<before>|.*?\D|.*)(?:(?P<hour>\d{1,2}):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9})\d*)?)?"
    r"[\s\x{a0}\x{202f}]*(?:(?P<half>[ap])\.?m\.?)?(?P<after>.*))?$"
)
_YEAR_FIRST = re.compile(r"\d{4}([./-] ?\d\d?[./-] ?\d|\d{4})")
_YEAR_LAST = re.compile(r"(?<![\d./-])(\d{1,2})([./-]|\. | )(\d{1,2})(?:\2|, )(\d{4}|\d\d)(?!\d)")


class UnreadableTime(Exception):
    """Carries the place of the value in its column."""

    def __init__(self, index: int) -> None:
        self.index = index


def read_dates(texts: pa.ChunkedArray, config: DataConfig) -> Times:
    if config.time_format is None:
        iso = pc.replace_substring(texts, " UTC", "Z")
        for zone, words in ((None, "with no time zone"), ("UTC", "with time zones")):
            with suppress(pa.ArrowInvalid):
                iso[:1].cast(pa.timestamp("ns", zone))  # A failing cast is slow: try one first.
                ticks = iso.cast(pa.timestamp("ns", zone)).cast(pa.int64()).to_numpy()
                return _times(ticks, f"ISO 8601 dates {words}")
    days, clocks = zip(*(_cut_clock(chunk) for chunk in texts.chunks), strict=True)
    encoded = pa.chunked_array(days).dictionary_encode().combine_chunks()
    codes, clock = encoded.indices.to_numpy(), np.concatenate(clocks)
    order, spelled = _settle_order(encoded.dictionary.to_pylist(), config.time_format)
    midnights = [_midnight(day) for day in spelled]
    if (bad := np.array([day is None for day in midnights])[codes] | (clock < 0)).any():
        raise UnreadableTime(int(bad.argmax()))
    seconds, zoned = (np.array(part) for part in zip(*filter(None, midnights), strict=True))
    ticks = seconds[codes] * _NANOSECONDS + clock
    if zoned.any() and not zoned.all():
        local = ~zoned[codes]
        ticks[local] = _from_zone(ticks[local], config.time_zone, texts[int(local.argmax())])
    return _times(ticks, f"{order} dates".strip())


def read_pattern(texts: pa.ChunkedArray, pattern: str) -> Times:
    try:
        parsed = pd.to_datetime(texts.to_pandas(), format=pattern, utc=True, errors="coerce")
        ticks = parsed.dt.as_unit("ns").to_numpy("datetime64[ns]")
    except (ValueError, re.error) as error:
        raise UserError(f"data.time_format={pattern} does not work: {error}") from error
    if np.isnat(ticks).any():
        raise UnreadableTime(int(np.isnat(ticks).argmax()))
    return _times(ticks.view(np.int64), f"dates like {pattern}")


def _times(ticks: Ints, words: str) -> Times:
    return Times(ticks, 9, words, _NANOSECONDS)


def _cut_clock(texts: pa.Array) -> tuple[pa.Array, Ints]:
    """Each value at midnight, and its nanoseconds since then, or -1 for an impossible time."""
    texts = pc.replace_substring_regex(texts, r"T(\d\d)(\d\d)(\d\d)", r"T\1:\2:\3")
    parts = pc.extract_regex(texts, _PARTS)
    hour, minute, second = (
        pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()).to_numpy()
        for name in ("hour", "minute", "second")
    )
    fraction = pc.utf8_rpad(parts.field("fraction"), 9, "0").cast(pa.int64()).to_numpy()
    half = pc.utf8_lower(parts.field("half"))
    am, pm = (pc.equal(half, letter).to_numpy(zero_copy_only=False) for letter in "ap")
    possible = (hour <= 24) & (minute < 60) & (second <= 60)
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    clock = ((hour * 60 + minute) * 60 + second) * _NANOSECONDS + fraction
    before = pc.replace_substring_regex(parts.field("before"), r"(\d)[T:]$", r"\1")
    day = pc.binary_join_element_wise(before, parts.field("after"), " 00:00 ")
    return pc.if_else(pc.equal(parts.field("hour"), ""), texts, day), np.where(possible, clock, -1)


def _settle_order(days: list[str], given: str | None) -> tuple[str, list[str]]:
    """Rewrite dates such as 01/02/2024 with the year first, by the one order that fits all."""
    found = [match for day in days if (match := _YEAR_LAST.search(day))]
    if not found:
        return "", days
    orders = [given] if given else ["day-first", "month-first"]
    if not given and all(len(day[1]) == len(day[4]) == 2 and day[2] == "-" for day in found):
        orders.append("year-first")
    readings = {order: [_reorder(match, order) for match in found] for order in orders}
    possible = [order for order in orders if any(readings[order])] or orders
    misfits = {order: readings[order].count("") for order in possible}
    best = [order for order in possible if misfits[order] == min(misfits.values())]
    if not misfits[best[0]] and len({tuple(readings[order]) for order in best}) > 1:
        example = next(day[0] for day in found if len({_reorder(day, o) for o in best}) > 1)
        raise UserError(
            f"Dates such as {example!r} can be read {' or '.join(best)}, and no row settles it. "
            f"Say which, as in --set data.time_format={best[0]}."
        )
    return best[0], [_YEAR_LAST.sub(lambda day: _reorder(day, best[0]) or "?", d) for d in days]


def _reorder(match: re.Match[str], order: str) -> str:
    """The date in ISO form, or nothing where it does not exist."""
    part = dict(zip(DATE_ORDERS[order], map(int, match.group(1, 3, 4)), strict=True))
    century = 0 if part["y"] >= 100 else 1900 if part["y"] >= 69 else 2000
    try:
        return date(century + part["y"], part["m"], part["d"]).isoformat()
    except ValueError:
        return ""


def _midnight(day: str) -> tuple[int, bool] | None:
    """Seconds since 1970, and whether the day names its zone."""
    # dateutil reads GMT+2 as two hours behind.
    day = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", day)
    try:
        # The two agree only if the text leaves dateutil nothing to guess.
        first = parser.parse(day, default=datetime(2001, 1, 1), tzinfos=_offset)
        swap = not _YEAR_FIRST.search(day)
        second = parser.parse(day, default=datetime(2003, 3, 3), tzinfos=_offset, dayfirst=swap)
        since = (first if first.tzinfo else first.replace(tzinfo=UTC)) - _EPOCH
    except ValueError, OverflowError:
        return None
    # The time of day was cut out, so one that dateutil finds is its guess at something else.
    if (
        first != second
        or first.time() != time()
        or not pd.Timestamp.min.year < first.year < pd.Timestamp.max.year
    ):
        return None
    return since // timedelta(seconds=1), first.tzinfo is not None


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise ValueError("An abbreviation such as CST stands for several zones.")
    return seconds


def _from_zone(ticks: Ints, zone: str | None, example: pa.Scalar) -> Ints:
    if zone is None:
        raise UserError(
            f"Some times have a time zone and others, such as {example.as_py()!r}, have none. "
            "Name the zone of those without, as in --set data.time_zone=UTC or Europe/Paris."
        )
    local = pa.array(ticks, pa.timestamp("ns"))
    instants = pc.assume_timezone(local, zone, ambiguous="earliest", nonexistent="latest")
    return instants.cast(pa.int64()).to_numpy()
