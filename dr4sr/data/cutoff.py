"""Place the dates of a split among a log's times."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from dr4sr.data.log import Times
from dr4sr.errors import UserError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def first_tick(date: str, times: Times) -> int:
    """The earliest tick that is not before the date. A date without a zone is in UTC."""
    if re.fullmatch(r"-?\d+(\.\d+)?", date):
        return math.ceil(Fraction(date) * 10**times.decimals)
    if times.per_second is None:
        raise UserError(
            f"The log's times are not dates, so a split's date must be a number: {span(times)}."
        )
    try:
        moment = datetime.fromisoformat(date)
    except ValueError:
        raise UserError(
            f"Write a date of the split like 2024-03-31 or 2024-03-31T18:00+02:00, not {date!r}."
        ) from None
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return math.ceil(Fraction(since // _MICROSECOND, 10**6) * times.per_second)


def span(times: Times) -> str:
    first, last = (spell(int(tick), times) for tick in (times.ticks.min(), times.ticks.max()))
    return f"the log runs from {first} to {last}"


def spell(tick: int, times: Times) -> str:
    if times.per_second is not None:
        with suppress(OverflowError):
            return f"{_EPOCH + timedelta(seconds=tick // times.per_second):%Y-%m-%d %H:%M:%S}"
    return f"{Decimal(tick).scaleb(-times.decimals).normalize():f}"
