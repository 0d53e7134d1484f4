import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dr4sr.data.logs import delimited
from dr4sr.errors import UserError

ROWS = 'user,item,time,title\nu,a,1,"Third\nu,b,2,Second\nu,c,3,Long Mix 12"\nu,d,4,Last\n'


@pytest.fixture(params=[1, 2**22], ids=["small blocks", "one block"], autouse=True)
def block_size(request, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", request.param)


@pytest.mark.parametrize("separator", [",", "\t", ";", "|", "::"])
@pytest.mark.parametrize(
    "rows",
    [ROWS, ROWS.replace('12"', "12"), ROWS.replace('"Third', '"Heroes" live')],
    ids=["two marks", "one mark", "closed early"],
)
def test_stray_marks_swallow_no_row(inspect, rows, separator):
    report = inspect(rows.replace(",", separator))
    assert (report["sequences"], report["left_out"]) == ({"u": list("abcd")}, {})


def test_marks_are_text_in_a_tsv_that_never_quotes(inspect):
    report = inspect('user\titem\nu\t"a\nu\tb\nu\tc"\n')
    assert report["sequences"] == {"u": ['"a', "b", 'c"']}
    assert any("does not quote" in note for note in report["notes"])


def test_stray_marks_beside_real_quoting_stop_the_command(inspect):
    rows = ROWS.replace("Last", '"red, large"')
    with pytest.raises(UserError, match=r"Row 2 .*quotation mark.*data\.quoting=standard"):
        inspect(rows)
    assert inspect(rows, quoting="standard")["sequences"] == {"u": ["a", "d"]}


def test_rows_that_stop_short_are_not_swallowed_either(inspect):
    with pytest.raises(UserError, match=r"Row 2 .*quotation mark"):
        inspect(ROWS.replace("title", "title,note"))


def test_quoting_can_be_turned_off(inspect):
    assert inspect('user,item\nu,"a\nu,"b"\n', quoting="none")["sequences"] == {"u": ['"a', '"b"']}


def test_a_review_of_several_lines_is_one_row(inspect):
    log = 'user,item,time,text\nu,a,1,"Good.\n\nLight, dry, warm, and ""cheap"""\nu,b,2,Fine\n'
    report = inspect(log)
    assert (report["sequences"], report["left_out"]) == ({"u": ["a", "b"]}, {})


@settings(
    max_examples=60, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    cells=st.lists(st.tuples(st.text('a,"\n ', max_size=5), st.integers(0, 2)), min_size=1),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_writes_is_read_back_in_order(inspect, cells, quoting):
    """Rows are short, full or have a trailing comma."""
    rows = [["u", f"x{text}x", *[""] * empty] for text, empty in cells]
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows([["user", "item", "note"], *rows])
    report = inspect(text.getvalue(), list_separator="off", quoting="standard")
    assert report["sequences"] == {"u": [row[1] for row in rows]}
