"""One user a line: the user's id, then the items in order."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.columns import log_roles
from dr4sr.data.logs.dialect import SPACES, find_separator, named_header, sample_rows, split_rows
from dr4sr.data.logs.files import TextFile
from dr4sr.data.logs.names import candidates
from dr4sr.data.logs.table import Table, to_columns
from dr4sr.errors import UserError


def is_user_lines(file: TextFile, config: DataConfig) -> bool:
    if config.layout != "auto":
        return config.layout == "sequences"
    head, roles = file.head(), log_roles(config)
    if any(role.given for role in roles) or find_separator(head, config, roles) != SPACES:
        return False
    rows = [row for row in sample_rows(head, SPACES) if len(row) > 1]
    if not rows or named_header(rows, roles) is not None:
        return False
    widths = {len(row) for row in rows}
    if widths == {2}:  # Pairs mean the same in either layout.
        return True
    if len({row[0] for row in rows}) < len(rows):
        return False
    # Lines of one length may be a table, unless the same ids turn up at every place.
    places = [set(place) for place in zip(*rows, strict=False)][1:]
    counts = Counter(item for place in places for item in place)
    shared = all(any(counts[item] > 1 for item in place) for place in places)
    return len(widths) > 1 or (len(places) > 2 and shared)


def user_lines_table(file: TextFile, config: DataConfig) -> Table:
    separator = find_separator(file.head(), config, [])
    if separator == "\t" and not config.separator:
        separator = SPACES

    def users_and_items() -> Iterator[tuple[str, list[str]]]:
        with file.text() as lines:
            for number, row in enumerate(split_rows(lines, separator)):
                is_header = config.header == "present" or (
                    config.header == "auto" and number == 0 and candidates("user", row[:1])
                )
                if row and not (number == 0 and is_header):
                    # A user without items becomes a row without one, and is counted as such.
                    yield row[0], [cell for cell in row[1:] if cell] or [""]

    def read(indices: Sequence[int]) -> list[pa.ChunkedArray]:
        users, lists = to_columns(users_and_items(), [pa.string(), pa.list_(pa.string())])
        owners = np.repeat(np.arange(len(users)), pc.list_value_length(lists).to_numpy())
        columns = [users.take(owners), pc.list_flatten(lists)]
        return [columns[index] for index in indices]

    if any(role.given for role in log_roles(config)):
        raise UserError("data.layout=sequences has no columns: drop --user, --item and --time.")
    return Table(["user", "item"], [], read, form="a user and then that user's items on each line")
