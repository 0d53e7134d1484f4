import csv
import gzip
import io
import json
import random

import numpy as np
import pandas as pd
import pytest

from dr4sr.config.data import DataConfig
from dr4sr.data.inspect import inspect_log
from dr4sr.errors import UserError

CLEAN = "user,item,time\nu1,b,20\nu2,c,5\nu1,a,10\n"
EXPECTED = {"u1": ["a", "b"], "u2": ["c"]}
FRAME = pd.read_csv(io.StringIO(CLEAN))
NUMBERS = {"user": "1", "item": "2", "time": "3"}
HEADERLESS = CLEAN.split("\n", 1)[1]
# The header's time is part of a test's id, which every parallel worker must agree on.
GZIPPED = gzip.compress(CLEAN.encode(), mtime=0)


def sequences(source, **settings):
    return inspect_log(source, DataConfig(**settings), True)["sequences"]


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        *((CLEAN.replace(",", mark), {}) for mark in ("\t", ";", "|", "::", " ", ", ")),
        (CLEAN.replace("time", '"Order\ndate"'), {}),
        (CLEAN.replace(",", "^"), {"separator": "^"}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("\n", ",\r\n"), {}),
        (CLEAN.replace("0\n", "0,\n"), {}),
        (CLEAN.replace(",b,", ', "b",'), {}),
        ("sep=,\nExported by:,user\n\n" + CLEAN + "  \nTotal: 3", {}),
        ("Orders\n\n" + CLEAN + CLEAN.split("\n")[0], {}),
        (CLEAN.replace("user,item,time", "Customer No.,PRODUCT-ID,Order Date"), {}),
        (CLEAN.replace("user,item,time", "wer,was,wann"), NUMBERS),
        (CLEAN.replace("user,item", "wer,was"), {"user": "Wer", "item": "was"}),
        ("\ufeff" + HEADERLESS, NUMBERS),
        ("0,1,2\n" + HEADERLESS, NUMBERS | {"header": "present"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (GZIPPED, {"name": "LOG.CSV.GZ"}),
        (FRAME.to_parquet(), {"name": "log.parquet"}),
        (FRAME.set_index("user").to_parquet(), {"name": "log.parquet"}),
        (FRAME.to_json(orient="records", indent=2), {"name": "log.json"}),
        (FRAME.to_json(orient="records", lines=True) + " \n", {"name": "log.txt"}),
        ("user,item\nu1,a\nu2,c\nu1,b\n", {}),
        ("user,item,rating,note\nu1,a,5,good\nu2,c,4,\nu1,b,1\n", {}),
        ("user,item,time\nu1,a,9\nu2,c,4\nu1,b,1\n", {"time": "off"}),
        ("u1 a\nu2 c\nu1 b\n", {}),
        ("u1\ta\tb\nu2\tc\nu3\n", {"layout": "sequences"}),
        ("user_id,items\nu1,a,b\nu2,c,\n", {"layout": "sequences"}),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_forms_of_one_log_agree(inspect, content, settings):
    assert inspect(content, **settings)["sequences"] == EXPECTED


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "empty"),
        ("just\nwords\n", {}, "data.separator"),
        (CLEAN.replace("item", "thing"), {}, "--item.*'thing'"),
        (CLEAN.replace("time", "wann"), {}, "'wann'.*--time off"),
        (CLEAN, {"user": "9"}, "no such column"),
        (CLEAN, {"user": "item"}, "used twice"),
        ("user,item,item\nu,a,b\n", {}, "More than one.*--item"),
        (HEADERLESS, {"user": "1", "item": "2"}, "--time"),
        ("ann,tea\nbob,jam\n", {"user": "1", "item": "2"}, "data.header"),
        ("0,1,2\n" + HEADERLESS, NUMBERS, "data.header"),
        ("1 7 100\n1 8 200\n", {}, "--user 1.*data.layout=sequences"),
        (CLEAN + "u3,red, large,7\n", {}, "Row 5 .* 4 fields"),
        ('user,time,item\nu,1,a\nu,2,"b\nu,3,c\n', {}, "Row 3 .*quotation"),
        ("user,item,time\nu,a,\n", {}, "no time"),
        (CLEAN.replace("b", "é").encode("cp1252"), {}, "data.encoding"),
        (CLEAN, {"encoding": "klingon"}, "data.encoding"),
        (GZIPPED[:-12], {"name": "log.gz"}, "Cannot read"),
        (b"PAR1", {"name": "log.parquet"}, "Cannot read"),
        (b"PK", {"name": "log.xlsx"}, "as a workbook"),
        ('{"user": 1, "item": 2}\n{"user"', {}, "Line 2 "),
        ('{"user": 1, "item": 2, "time": [3, 4]}', {}, "'time' holds lists"),
        ("user,item\nu,a\n" + "NULL,b\n" * 30, {}, "data.missing_ids"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_or_ambiguous_log_names_the_cause(inspect, content, settings, message):
    with pytest.raises(UserError, match=message):
        inspect(content, **settings)


@pytest.mark.parametrize("seed", range(4))
def test_random_logs_match_a_stable_sort(inspect, seed):
    rng = random.Random(seed)
    ids = ["007", "7", "NA", "é", "x,y", 'say "hi"', "1e3", *["two\nlines"] * (seed % 2)]
    rows = [(rng.choice(ids[:2] + ids[3:]), rng.choice(ids), rng.randrange(9)) for _ in range(3000)]
    expected = {}
    for user, item, _ in sorted(rows, key=lambda row: row[2]):
        expected.setdefault(user, []).append(item)
    names, text = ["user", "item", "time"], io.StringIO()
    csv.writer(text, delimiter=",;"[seed // 2]).writerows([names, *rows])
    records = "\n".join(json.dumps(dict(zip(names, row, strict=True))) for row in rows)
    assert inspect(text.getvalue())["sequences"] == expected
    assert inspect(records)["sequences"] == expected
    assert sequences(pd.DataFrame(rows, columns=names)) == expected


def test_user_lines_of_one_length(inspect):
    assert inspect("1 7 8 9\n2 9 7 8\n")["sequences"] == {"1": list("789"), "2": list("978")}
    for table in ("1 7 5 100\n2 5 4 200\n", "u1 a b c\n"):
        with pytest.raises(UserError, match=r"data\.layout=sequences"):
            inspect(table)


def test_every_row_is_kept_or_counted(inspect):
    rows = ",a,1\nu1,,2\nu1,z,\nu1,z,NaN\n,,\nNA,a,3\nu1,a,10\nuser,item,time\n"
    report = inspect("Title\n" + CLEAN + rows, missing_ids=("NA",))
    assert report["interactions"] == 3
    assert {reason[:20]: count for reason, count in report["left_out"].items()} == {
        "above the table": 1,
        "no user and no item": 1,
        "no user": 2,
        "no item": 1,
        "a copy of the header": 1,
        "no time": 2,
        "same user, item and ": 1,
    }
    assert sum(note.startswith("Left out") for note in report["notes"]) == 7
    assert report["sequences"]["u1"] == ["a", "a", "b"]


def test_json_numbers_and_nested_fields_stay_text(inspect):
    lines = [f'{{"user": {{"id": 1}}, "item": {item}}}' for item in (2**70 + 1, '"007"', "1.50")]
    assert inspect("\n".join(lines))["sequences"] == {"1": [str(2**70 + 1), "007", "1.50"]}


def test_dataframe_types():
    frame = pd.DataFrame({"user": [1.0, np.nan, 1.0], "item": [7, "x", "007"], "time": [2.5, 0, 1]})
    before = frame.copy()
    assert sequences(frame) == {"1": ["007", "7"]}
    pd.testing.assert_frame_equal(frame, before)
    assert sequences(FRAME.astype("category")) == EXPECTED
    assert sequences(FRAME.set_index(["user", "time"])) == EXPECTED
    assert sequences(FRAME.set_axis(range(3), axis=1), **NUMBERS) == EXPECTED
    moments = pd.to_datetime(FRAME["time"], unit="D", utc=True)
    for time in (moments, moments.dt.date, moments.astype(object), FRAME["time"] * 1e8 + 5e8):
        assert sequences(FRAME.assign(time=time)) == EXPECTED


def test_dataframe_that_has_lost_precision_is_refused():
    with pytest.raises(UserError, match="dtype=str"):
        sequences(FRAME.assign(item=2.0**60))
    with pytest.raises(UserError, match="32-bit"):
        sequences(FRAME.assign(time=np.float32(1.7e9)))


def test_folder_of_parquet_parts(tmp_path):
    FRAME.assign(day=["x", "y", "y"]).to_parquet(tmp_path, partition_cols=["day"])
    assert sequences(tmp_path) == EXPECTED


def test_event_types(inspect):
    log = "user,item,action,time\nu,a,view,1\nu,a,Buy,1\nu,b,View ,2\nu,c,view,3\n"
    report = inspect(log)
    assert (report["event_types"], report["interactions"]) == ({"view": 3, "Buy": 1}, 4)
    assert inspect(log, keep_events=("buy",))["interactions"] == 1
    with pytest.raises(UserError, match="Did you mean 'view'"):
        inspect(log, keep_events=("views",))
    with pytest.raises(UserError, match="--event"):
        inspect(CLEAN, keep_events=("view",))
