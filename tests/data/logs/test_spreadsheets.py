import io
from datetime import datetime

import pytest
import xlsxwriter

from dr4sr.errors import UserError

ORDERS = [
    ["Orders, March"],
    [],
    ["Customer ID", "SKU", "Order Date"],
    [17850, "007", datetime(2024, 3, 2, 9, 30)],
    [17850, 7312340000012, datetime(2024, 3, 2)],
    [None, 7, datetime(2024, 3, 3)],
]
EXPECTED = {"17850": ["7312340000012", "007"]}


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return content.getvalue()


def test_the_sheet_with_the_log_is_read(inspect):
    report = inspect(workbook(About=[["Made by", "us"]], Orders=ORDERS, Empty=[]), name="log.xlsx")
    assert report["sequences"] == EXPECTED
    assert report["left_out"] == {"above the table": 2, "no user": 1}


def test_two_sheets_of_logs_need_a_choice(inspect):
    content = workbook(Returns=ORDERS[:4], Orders=ORDERS)
    with pytest.raises(UserError, match=r"'Returns' or 'Orders'.*data\.sheet"):
        inspect(content, name="log.xlsx")
    assert inspect(content, name="log.xlsx", sheet="Orders")["sequences"] == EXPECTED
    with pytest.raises(UserError, match="Did you mean 'Orders'"):
        inspect(content, name="log.xlsx", sheet="order")


def test_a_number_too_long_for_a_workbook_is_refused(inspect):
    with pytest.raises(UserError, match=r"'SKU'.*rounded"):
        inspect(workbook(Orders=[*ORDERS, [1, 7.3e17, datetime(2024, 3, 4)]]), name="log.xlsx")


@pytest.mark.parametrize("rounded", ["7.31234E+12", "7,31E+12", "1E+15", "1.2e+18"])
@pytest.mark.parametrize(("row", "name"), [("u;{}", "item"), ("{};a", "user")])
def test_one_rounded_id_is_refused(inspect, rounded, row, name):
    log = "user;item\n" + "u;a\n" * 9 + row.format(rounded)
    with pytest.raises(UserError, match=f"'{name}'.*rounded"):
        inspect(log)
    assert inspect(log, missing_ids=(rounded,))["interactions"] == 9


def test_ids_that_only_resemble_rounded_ones_are_kept(inspect):
    ids = ["7E12", "1e+05", "1.5"]
    assert inspect("user,item\nu," + "\nu,".join(ids))["sequences"] == {"u": ids}
