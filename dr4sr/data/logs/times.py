"""A column of times, of any type, as exact integers."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.config.data import DataConfig
from dr4sr.data.log import Marks, Times
from dr4sr.data.logs.dates import DATE_ORDERS, UnreadableTime, read_dates, read_pattern
from dr4sr.data.logs.ids import PLACEHOLDERS, as_text
from dr4sr.data.logs.numbers import NUMBER_FORMATS, number_pattern, numeric_times, read_numbers
from dr4sr.errors import UserError, unknown

_DECIMALS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_EXACT_IN_FLOAT32 = 2**24


def tidy_times(column: pa.ChunkedArray, name: str) -> tuple[pa.ChunkedArray, Marks]:
    """The column as timestamps or as text, and the rows that have no time."""
    if pa.types.is_timestamp(column.type):
        return column, column.is_null().to_numpy()
    if pa.types.is_duration(column.type):
        column = column.cast(pa.int64())
    if pa.types.is_float32(column.type) and (pc.max(column).as_py() or 0) > _EXACT_IN_FLOAT32:
        raise UserError(
            f"The times in {name!r} are 32-bit floats, which have rounded them. Load them as "
            "integers, or pass --time off to keep the order of the rows."
        )
    if pa.types.is_floating(column.type):
        # Arrow writes 1700000000.0 as 1.7e+9, which would look like a spreadsheet's rounding.
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    texts = as_text(column, name)
    return texts, pc.is_in(pc.ascii_lower(texts), pa.array(["", *PLACEHOLDERS])).to_numpy()


def read_times(column: pa.ChunkedArray, config: DataConfig) -> Times:
    """Raises `UnreadableTime` at the first value that is not a time like the others."""
    if pa.types.is_timestamp(column.type):
        decimals = _DECIMALS[column.type.unit]
        return Times(column.cast(pa.int64()).to_numpy(), decimals, "timestamps", 10**decimals)
    given = config.time_format
    if given is not None and "%" in given:
        return read_pattern(column, given)
    if given not in (None, *DATE_ORDERS, *NUMBER_FORMATS):
        raise unknown("data.time_format", str(given), [*DATE_ORDERS, *NUMBER_FORMATS])
    if given is None:
        with suppress(pa.ArrowInvalid):
            column[:100].cast(pa.int64())  # A failing cast is slow: try a few first.
            return numeric_times(column.cast(pa.int64()).to_numpy())
    is_number = pc.match_substring_regex(column, number_pattern()).to_numpy()
    if given in DATE_ORDERS or (given is None and 2 * is_number.sum() < len(column)):
        return read_dates(column, config)
    if not is_number.all():
        raise UnreadableTime(int(is_number.argmin()))
    return read_numbers(column, given)
