import pandas as pd
import pytest

from dr4sr.config.data import DataConfig
from dr4sr.data.inspect import inspect_log
from dr4sr.errors import UserError

LOG = """user;item;time;rating;country;order
u;a;2024-01-01;4,5;Côte d'Ivoire;9007199254740993
u;b;2024-02-01;10;US;9007199254740992
u;c;2024-03-01;3;us;7
u;d;2024-04-01;;;007
"""


@pytest.mark.parametrize(
    ("where", "items"),
    [
        (("rating >= 4",), "ab"),
        (("Rating<4",), "c"),
        (("rating = 3.0",), "c"),
        (("rating != 3",), "abd"),
        (("country == US",), "bc"),
        (("country == Côte d'Ivoire",), "a"),
        (("country != 'US'",), "ad"),
        (("country != ''",), "abc"),
        (("order == 9007199254740993",), "a"),
        (("order == '007'",), "d"),
        (("time >= 2024-02-01", "time < 2024-04-01"), "bc"),
        (("rating > 3 and country = us",), "b"),
    ],
)
def test_rows_are_chosen_by_any_column(inspect, where, items):
    report = inspect(LOG, where=where)
    assert report["sequences"] == {"u": list(items)}
    assert sum(report["left_out"].values()) == 4 - len(items)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("rating", "as in 'rating >= 4'"),
        ("rating => 4", "as in 'rating >= 4'"),
        ("rating > 4 or rating < 2", "`and`"),
        ("stars >= 4", "no such column.*'rating'"),
        ("country > 4", "not a number"),
        ("rating > good", "compares numbers"),
        ("rating > 50", "no interactions.*rating > 50"),
    ],
)
def test_a_condition_that_cannot_work_names_the_cause(inspect, where, message):
    with pytest.raises(UserError, match=message):
        inspect(LOG, where=(where,))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("is_click", [1, 0, 1]),
        ("clicked", [True, False, True]),
        ("Label", [1.0, -1.0, 1.0]),
        ("click", ["yes", "no", "yes"]),
        ("Quantity", [6, -6, 2]),
    ],
)
def test_rows_that_are_not_interactions_wait_for_a_choice(inspect, name, values):
    frame = pd.DataFrame({"user": "u", "item": list("abc"), name: values})

    def in_file(**settings):
        return inspect(frame.to_csv(index=False), **settings)["sequences"]["u"]

    def in_frame(**settings):
        return inspect_log(frame, DataConfig(**settings), True)["sequences"]["u"]

    for items in (in_file, in_frame):
        with pytest.raises(UserError, match=f"1 row, '{name}'.*data.where={name} > 0"):
            items()
        assert items(where=(f"{name} > 0",)) == ["a", "c"]
        assert items(where=("item != b",)) == ["a", "c"]
        assert items(where=("all",)) == ["a", "b", "c"]


def test_a_view_that_was_not_liked_is_still_an_interaction(inspect):
    log = "user,item,time,is_click,is_like,quantity\nu,a,1,1,0,0\nu,b,2,1,1,2\n"
    assert inspect(log)["sequences"] == {"u": ["a", "b"]}
