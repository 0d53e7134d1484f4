import pandas as pd
import pytest

from dr4sr.config.data import DataConfig
from dr4sr.data.inspect import inspect_log
from dr4sr.errors import UserError

# Only these give the order a, b, c.
TIMESTAMPS = ["2024-03-01 12:00:00", "2024-03-01 09:00:00", "2024-03-01 10:00:00"]
EPOCHS = [1709294400000, 1709283600000, 1709287200000]
DAYS = ["2024-03-03", "2024-03-01", "2024-03-02"]
OTHER = ["2024-05-01 01:00:00", "2024-05-02 02:00:00", "2024-05-03 03:00:00"]


@pytest.fixture(params=["file", "frame"])
def order(request, inspect):
    def read(columns, **settings):
        frame = pd.DataFrame({"user": "u", "item": list("cab"), **columns})
        if request.param == "file":
            return "".join(inspect(frame.to_csv(index=False), **settings)["sequences"]["u"])
        return "".join(inspect_log(frame, DataConfig(**settings), True)["sequences"]["u"])

    return read


@pytest.mark.parametrize(
    "columns",
    [
        {"position": [1, 2, 3], "impression_time": TIMESTAMPS},
        {"step": [1, 2, 3], "seen_at": EPOCHS},
        {"date": "2024-03-01", "event_time": TIMESTAMPS},
        {"date": ["2024-03-01", "2024-03-01", "2024-03-02"], "played_ts": EPOCHS},
        {"timestamp": [1709251200, 1709251200, 1709337600], "created_at": TIMESTAMPS},
        {"date": "2024-03-01", "time": ["12:00", "9:00", "10:00"]},
        {"timestamp": 0, "time": [3, 1, 2]},
        {"timestamp": OTHER[0], "date": DAYS},
        {"timestamp": TIMESTAMPS, "shipped_at": OTHER},
        {"date": DAYS, "exported_at": OTHER[0]},
        {"date": DAYS, "order_id": [1500000001, 1500000002, 1500000003]},
    ],
    ids=" ".join,
)
def test_the_finest_true_time_is_chosen(order, columns):
    assert order(columns) == "abc"


@pytest.mark.parametrize(
    "columns",
    [
        {"viewed_at": TIMESTAMPS, "created_at": OTHER},
        {"date": DAYS, "shipped_at": OTHER},
        {"date": DAYS, "uhrzeit": ["12:00", "9:00", "10:00"]},
        {"position": [1, 2, 3], "tag": DAYS},
        {"position": [1, 2, 3], "began_at": TIMESTAMPS, "ended_at": OTHER},
    ],
    ids=" ".join,
)
def test_where_two_could_be_meant_the_user_is_asked(order, columns):
    with pytest.raises(UserError, match=".*".join([*columns, "--time"])):
        order(columns)


def test_a_constant_time_does_not_hide_a_counter(order):
    with pytest.raises(UserError, match=r"'turn'.*--time"):
        order({"timestamp": 0, "turn": [3, 1, 2]})


def test_a_time_is_not_constant_because_its_first_rows_are(inspect):
    rows = "".join(f"u{n},a,1700000001,2020-01-0{1 + n % 2}\n" for n in range(300))
    report = inspect(f"user,item,timestamp,date\n{rows}u0,b,1700000002,2019-01-01\n")
    assert report["sequences"]["u0"] == ["a", "b"]


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"order": [2, 1, 1], "cart": [1, 2, 10]}, "order+cart"),
        ({"year": 2024, "month": [10, 9, 9], "day": [1, 9, 10]}, "year + month + day"),
        ({"day": DAYS[1], "clock": ["10:00", "9:00", "9:00"], "n": [0, 1, 2]}, "day+clock+n"),
    ],
)
def test_several_sort_keys(order, columns, time):
    assert order(columns, time=time) == "abc"


def test_rows_that_a_second_key_tells_apart_are_neither_ties_nor_duplicates(inspect):
    report = inspect("user,item,order,cart\nu,a,1,2\nu,a,1,1\nu,a,1,2\n", time="order+cart")
    assert (report["interactions"], report["ties"]) == (2, 0)
