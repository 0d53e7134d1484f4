import json

import numpy as np
import pandas as pd
import pytest

from dr4sr.config.data import DataConfig
from dr4sr.data.inspect import inspect_log
from dr4sr.errors import UserError

EXPECTED = {"u1": ["11", "12", "11", "13"], "u2": ["13", "11"], "u3": ["12"]}
FRAME = pd.DataFrame({"user": list(EXPECTED), "items": list(EXPECTED.values())})
EVENTS = [
    {"session": user, "events": [{"aid": int(a), "ts": t} for t, a in enumerate(items)][::-1]}
    for user, items in EXPECTED.items()
]


def lines(after_user, between, before="", after=""):
    return "".join(
        f"{user}{after_user}{before}{between.join(items)}{after}\n"
        for user, items in EXPECTED.items()
    )


def short(value):
    return repr(value)[:40]


@pytest.mark.parametrize(
    "content",
    [
        *(lines(mark, " ") for mark in (" ", ":", ": ", " : ", "\t", ",", ";", "|", "::")),
        *(lines(mark, ",") for mark in ("\t", " ", ":", ";", "|")),
        lines("\t", ", "),
        lines(":", "\t"),
        "user,item_id\n" + lines(",", ",", '"', '"'),
        lines("\t", "|"),
        lines("\t", ",", after=","),
        lines(",", ",", '"', '"'),
        lines("\t", ", ", "[", "]"),
        lines(" ", ", ", "[", "]"),
        "user_id\titems\n" + lines("\t", ","),
        "user_id,history\n" + lines(",", " "),
        "user_id,item_ids\n" + lines(",", "|"),
        "user_id:token\titem_id_list:token_seq\n" + lines("\t", " "),
        "user,item\n" + lines(",", ", ", '"[', ']"'),
        "user,item\n" + lines(",", " ", "[", "]"),
        "user,item\n" + lines(",", "), np.int64(", '"[np.int64(', ')]"'),
        "user;item\n" + lines(";", ",", "{", "}"),
        FRAME.to_csv(index=False),
        FRAME.assign(items=FRAME["items"].map(json.dumps)).to_csv(index=False),
        FRAME.to_json(orient="records", lines=True),
        json.dumps(EXPECTED),
        json.dumps(EXPECTED, indent=2),
        "\n".join(map(json.dumps, EVENTS)),
        "\n".join(map(repr, EVENTS)),
    ],
    ids=short,
)
def test_a_history_on_one_line_is_read_whole(inspect, content):
    report = inspect(content)
    assert (report["sequences"], report["interactions"]) == (EXPECTED, 7)


@pytest.mark.parametrize(
    "frame",
    [FRAME, FRAME.assign(items=[np.array(items, int) for items in FRAME["items"]]), EVENTS],
    ids=["texts", "arrays", "structs"],
)
def test_list_columns_of_dataframes_and_parquet(inspect, frame):
    frame = pd.DataFrame(frame)
    assert inspect_log(frame, DataConfig(), True)["sequences"] == EXPECTED
    assert inspect(frame.to_parquet(), name="log.parquet")["sequences"] == EXPECTED


def test_lists_beside_the_items_give_each_its_time_and_rating(inspect):
    log = 'user,item_ids,timestamps,ratings\nu,"a,b,c","30,20,10","5,1,4"\nv,,,\nw,d,5,4\n'
    report = inspect(log, where=("ratings >= 4",))
    assert report["sequences"] == {"u": ["c", "a"], "w": ["d"]}
    assert report["left_out"] == {"no item": 1, "not ratings >= 4 (data.where)": 1}
    with pytest.raises(UserError, match=r"Row 2 .*3 items.*2 values in 'timestamps'"):
        inspect(log.replace("30,", ""))


@pytest.mark.parametrize("form", ["2024-01-0{} 10:00", "Jan {}, 2024", "{} Jan 2024 9:00 PM"])
def test_baskets_are_ordered_by_their_one_time_and_keep_their_repeats(inspect, form):
    log = (
        f"user;items;time;event\nu;c|a|c;{form.format(2)};add to cart\nu;b|d;{form.format(1)};buy\n"
    )
    report = inspect(log)
    assert (report["sequences"], report["interactions"]) == ({"u": list("bdcac")}, 5)
    assert report["event_types"] == {"add to cart": 3, "buy": 2}


@pytest.mark.parametrize("cells", [("11 12", "13"), ("a|b", "c"), ("a b c", "c a")])
def test_a_cell_that_may_be_a_list_is_asked_about(inspect, cells):
    log = "user,item\nu,{}\nv,{}\n".format(*cells)
    with pytest.raises(UserError, match=r"list.*data\.list_separator"):
        inspect(log)
    assert inspect(log, list_separator="off")["sequences"]["u"] == [cells[0]]
    assert len(inspect(log, list_separator="|" if "|" in log else "space")["sequences"]["u"]) > 1


@pytest.mark.parametrize("name", ["item", "products"])
def test_titles_are_not_lists(inspect, name):
    titles = ["Toy Story", "Toy Story 2", "Matrix, The", "[REC]"]
    log = f"user\t{name}\n" + "".join(f"u\t{title}\n" for title in titles)
    assert inspect(log)["sequences"] == {"u": titles}


def test_items_of_a_list_may_hold_spaces(inspect):
    report = inspect("user,history\nu,whole milk|bread\nv,rye bread\nw,brown eggs\n")
    assert report["sequences"] == {
        "u": ["whole milk", "bread"],
        "v": ["rye bread"],
        "w": ["brown eggs"],
    }


def test_a_colon_within_ids_is_kept(inspect):
    assert inspect("u:1 i:7 i:8\nu:2 i:8\n")["sequences"] == {"u:1": ["i:7", "i:8"], "u:2": ["i:8"]}
    assert inspect("u:1 7 8\nu:2 8\n")["sequences"] == {"u:1": ["7", "8"], "u:2": ["8"]}


@pytest.mark.parametrize(
    "content",
    [
        "user,history,item\nu,a b c,d\nv,,b\nu,a b,c\nv,b,a\n",
        "user,history,item,time\nu,b c,d,9\nv,,b,1\nu,a b,c,5\nv,b,a,1\n",
        "user,hist_item_ids,target\nu,a|b,c\nu,a|b,d\nv,b,a\n",
        '{"user": "u", "prefix": ["a", "b", "c"], "target": "d"}\n'
        '{"user": "v", "prefix": ["b"], "target": "a"}\n',
    ],
    ids=short,
)
def test_a_history_column_comes_before_its_targets(inspect, content):
    report = inspect(content)
    assert (report["sequences"], report["interactions"]) == (
        {"u": list("abcd"), "v": ["b", "a"]},
        6,
    )


def test_a_column_that_only_sounds_like_a_history_is_not_one(inspect):
    assert inspect("user,item,prefix\nu,a,Dr\nu,b,Dr\n")["sequences"] == {"u": ["a", "b"]}
    assert inspect("user,item,seq\nu,1,2\nu,2,1\n", time="seq")["sequences"] == {"u": ["2", "1"]}


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("user,history,item\nu,a,b\nu,x y,z\n", {}, "'history' do not follow.*data.history=off"),
        ("user,history,then\nu,a,b\nu,a b,c\n", {"item": "history"}, "seems to be a history"),
        ("user,history,then\nu,a b,c\n", {}, "--item"),
        ("user,thing,target\nu,a,1\nu,b,0\n", {}, "--item"),
        ("user,items\nu,[1 2 ... 8 9]\n", {}, "cut short"),
        ('{"u": [["a", 1], ["b", 2]], "v": [["c", 3]]}', {}, "holds lists"),
        ("a:1 5 6\na:2 6\nb:1 7\n", {}, "colon"),
    ],
    ids=short,
)
def test_unclear_lists_are_refused(inspect, content, settings, message):
    with pytest.raises(UserError, match=message):
        inspect(content, **settings)
