"""Which rows are interactions: `data.where`, and the columns that call for it."""

import operator
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from dr4sr.config.data import DataConfig
from dr4sr.data.cutoff import first_tick
from dr4sr.data.log import Marks, fold, plural
from dr4sr.data.logs.dates import UnreadableTime
from dr4sr.data.logs.ids import PLACEHOLDERS, as_ids, as_text
from dr4sr.data.logs.names import CLICK_FLAGS, QUANTITIES, key
from dr4sr.data.logs.roles import Role
from dr4sr.data.logs.table import Table
from dr4sr.data.logs.times import read_times, tidy_times
from dr4sr.errors import UserError

_OPERATORS = {
    **{"==": operator.eq, "=": operator.eq, "!=": operator.ne},
    **{">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt},
}
_CONDITION = re.compile(r"([^<>=!]+?)\s*([<>=!]=|[<>=])\s*([^<>=\s][^<>=]*)")
_TRUTH = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}
_EVERY_ROW = "all"


@dataclass(frozen=True)
class Condition:
    text: str
    column: int
    sign: str
    value: str

    def holds(self, column: pa.ChunkedArray, name: str, config: DataConfig) -> Marks:
        """A missing value passes only `!=`."""
        compare, number = _OPERATORS[self.sign], _number(self.value)
        is_order = compare not in (operator.eq, operator.ne)
        if number is None and (is_order or pa.types.is_timestamp(column.type)):
            return self._holds_for_times(column, name, config)
        labels = _labels(column, name)

        def holds_for(label: str) -> bool:
            if number is not None and (own := _number(label)) is not None:
                return bool(compare(own, number))
            if not is_order:
                return bool(compare(fold(label), fold(self.value.strip("'\""))))
            if label.lower() in ("", *PLACEHOLDERS):
                return False
            raise UserError(f"data.where={self.text}: {name!r} holds {label[:60]!r}, not a number.")

        return np.array([holds_for(label) for label in labels.categories], bool)[labels.codes]

    def _holds_for_times(self, column: pa.ChunkedArray, name: str, config: DataConfig) -> Marks:
        column, missing = tidy_times(column, name)
        with suppress(ValueError, UnreadableTime):
            datetime.fromisoformat(date := self.value.strip("'\""))
            times = read_times(column.filter(~missing), config)
            if times.per_second is not None:
                holds = np.full(len(column), self.sign == "!=")
                holds[~missing] = _OPERATORS[self.sign](times.ticks, first_tick(date, times))
                return holds
        raise UserError(
            f"data.where={self.text}: {self.sign} compares numbers with a number, or dates with "
            "a date such as 2024-03-31."
        )


def parse_conditions(table: Table, config: DataConfig) -> list[Condition]:
    conditions = []
    for given in config.where:
        for text in re.split(r"(?i)\s+(?:and|&&?)\s+(?=[^<>=]+[<>=])", given.strip()):
            if text.lower() == _EVERY_ROW:
                continue
            if not (match := _CONDITION.fullmatch(text)):
                raise UserError(
                    f"data.where takes a column, one of == != >= <= > <, and a value, as in "
                    f"'rating >= 4', not {text!r}. Join several with `and`."
                )
            column = Role("column", match[1].strip("`'\""), "data.where: ").require(table)
            conditions.append(Condition(text, column, match[2], match[3].strip()))
    return conditions


def doubtful_columns(table: Table, config: DataConfig, settled: set[int]) -> list[int]:
    """The click flags and quantities about which the user has not decided."""
    if _EVERY_ROW in map(str.lower, config.where):
        return []
    return [
        index
        for index, name in enumerate(table.names)
        if index not in settled and key(name.rpartition(".")[2]) in CLICK_FLAGS | QUANTITIES
    ]


def refuse_non_interactions(column: pa.ChunkedArray, kept: Marks, name: str) -> None:
    if pa.types.is_nested(column.type):
        return
    is_flag = key(name.rpartition(".")[2]) in CLICK_FLAGS
    labels = _labels(column, name)
    numbers = [_number(label) for label in labels.categories]
    doubtful = [n is not None and (n < 0 or (is_flag and n == 0)) for n in numbers]
    if count := np.count_nonzero(np.array(doubtful, bool)[labels.codes] & kept):
        what = (
            "0 or less, so the item may only have been shown"
            if is_flag
            else "negative, as for a return"
        )
        raise UserError(
            f"In {plural(int(count), 'row')}, {name!r} is {what}. Leave those rows out with "
            f"--set 'data.where={name} > 0', or keep them with --set data.where={_EVERY_ROW}."
        )


def _labels(column: pa.ChunkedArray, name: str) -> pd.Categorical:
    return as_ids(as_text(column, name) if pa.types.is_floating(column.type) else column, name)


def _number(text: str) -> Decimal | None:
    """Exact, so that long ids and times compare rightly. `4,5` is a number, and `1,500` unclear."""
    if text.lower() in _TRUTH:
        return Decimal(_TRUTH[text.lower()])
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+|\d+,\d\d?)([eE][-+]?\d{1,3})?", text)
    return Decimal(text.replace(",", ".")) if is_number else None
