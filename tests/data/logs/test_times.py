from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.times import read_times
from dr4sr.errors import UserError

MOMENTS = [datetime(2023, 12, 25, tzinfo=UTC) + timedelta(minutes=1500 * n) for n in range(30)]


def log(*times):
    return "user;item;time\n" + "".join(f"u;{n};{time}\n" for n, time in enumerate(times))


@pytest.mark.parametrize(
    ("pattern", "time_format"),
    [
        ("%Y-%m-%dT%H:%M:%S%z", None),
        ("%Y-%m-%d %H:%M:%S UTC", None),
        ("%Y/%m/%d %H:%M", None),
        ("%Y%m%dT%H%M%SZ", None),
        ("%d.%m.%Y, %H:%M:%S", None),
        ("%m/%d/%y %I:%M %p", None),
        ("%b %d, %Y %I:%M:%S %p", None),
        ("%a %b %d %H:%M:%S +0000 %Y", None),
        ("%d/%b/%Y:%H:%M:%S +0000", None),
        ("%d-%m-%y %H:%M", "day-first"),
        ("%y-%m-%d %H:%M", "year-first"),
        ("%d%m%Y%H%M", "%d%m%Y%H%M"),
    ],
)
def test_dates_give_the_true_instant(pattern, time_format):
    texts = [moment.strftime(pattern) for moment in MOMENTS]
    times = read_times(
        pa.chunked_array([texts[:7], texts[7:]]), DataConfig(time_format=time_format)
    )
    assert (times.ticks // times.per_second).tolist() == [moment.timestamp() for moment in MOMENTS]


@pytest.mark.parametrize("mark", [".", ","])
def test_serial_dates_give_the_true_instant(mark):
    days = [(moment - datetime(1899, 12, 30, tzinfo=UTC)) / timedelta(1) for moment in MOMENTS]
    texts = [f"{day:.10f}".replace(".", mark) for day in days]
    times = read_times(pa.chunked_array([texts]), DataConfig())
    assert (times.ticks / times.per_second).tolist() == [moment.timestamp() for moment in MOMENTS]


@pytest.mark.parametrize("texts", [["45292", "45293"], ["45292.0", "45293.0"], ["0.5", "45292.5"]])
def test_other_small_numbers_are_no_dates(texts):
    assert read_times(pa.chunked_array([texts]), DataConfig()).per_second is None


@pytest.mark.parametrize(
    ("later", "earlier", "settings"),
    [
        ("1700000000000000002", "1700000000000000001", {}),
        ("1700000000.000000002", "1700000000.000000001", {}),
        ("1.700000002e9", "1700000001", {}),
        ("10", "9.5", {}),
        ("-1", "-2.5", {}),
        ("10,25", "9,5", {}),
        ("1,700,000,000", "999,000,000", {}),
        ("2", "1,500", {"time_format": "decimal-comma"}),
        ("1,500", "2", {"time_format": "decimal-point"}),
        ("2024-01-01 00:00:00.000000002", "2024-01-01T00:00:00.000000001", {}),
        ("13/1/2024 9:00:00.5", "13/1/2024 9:00:00.25", {}),
        ("1 Jan 2024 10:00 GMT", "1 Jan 2024 11:00 GMT+2", {}),
        ("01/02/2024", "02/01/2024", {"time_format": "day-first"}),
        ("02/01/2024", "01/02/2024", {"time_format": "month-first"}),
        ("2024-01-01 10:00Z", "2024-01-01 10:30", {"time_zone": "Europe/Paris"}),
    ],
)
def test_order(inspect, later, earlier, settings):
    assert inspect(log(later, earlier), **settings)["sequences"] == {"u": ["1", "0"]}


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (("1", "soon", "3"), "Row 3 has 'soon'"),
        (("2024-01-01", "2024-02-30"), "Row 3 has '2024-02-30'"),
        (("25/01/2024", "26/01/2024", "01/27/2024"), "Row 4 "),
        (("01 / 02 / 2024",), "Row 2 "),
        (("2024-03-14 09.20.00",), "Row 2 "),
        (("09:00", "10:00"), "full date"),
        (("1 Jan 2024 10:00 CST",), "Row 2 "),
        (("2024-01-01 10:00Z", "2024-01-01 10:30"), "data.time_zone"),
        (("1700000000", "1700000001000"), "seconds and milliseconds"),
        (("1.70E+12", "1.71E+12"), "rounded"),
        (("1,500", "2"), "decimal-comma"),
        (("9" * 30,), "too large"),
    ],
)
def test_unclear_times_are_refused(inspect, times, message):
    with pytest.raises(UserError, match=message):
        inspect(log(*times))


def test_date_and_time_of_day_in_two_columns(inspect):
    rows = "u,c,8:00,2024-01-02\nu,b,10:00,2024-01-01\nu,a,9:00,2024-01-01\n"
    expected = {"u": ["a", "b", "c"]}
    assert inspect("user,item,time,date\n" + rows)["sequences"] == expected
    assert inspect("user,item,uhr,tag\n" + rows, time="tag+uhr")["sequences"] == expected
