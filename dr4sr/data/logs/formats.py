"""Pick the reader for a file or a folder."""

from pathlib import Path

from dr4sr.config.data import DataConfig
from dr4sr.data.logs.delimited import delimited_table
from dr4sr.data.logs.files import PARQUET, WORKBOOKS, TextFile, reading
from dr4sr.data.logs.folder import folder_table
from dr4sr.data.logs.lines import is_user_lines, user_lines_table
from dr4sr.data.logs.records import is_json, json_table
from dr4sr.data.logs.roles import Role
from dr4sr.data.logs.table import Table
from dr4sr.data.logs.typed import parquet_table
from dr4sr.data.logs.workbook import workbook_table
from dr4sr.errors import UserError


def open_table(path: Path, config: DataConfig, roles: list[Role]) -> Table:
    """`roles` are the columns by which a header is recognised."""
    if path.is_dir():
        return folder_table(path, config, lambda file, options: open_table(file, options, roles))
    with reading(path):
        if path.suffix.lower() in PARQUET:
            return parquet_table(path)
        if path.suffix.lower() in WORKBOOKS:
            return workbook_table(path, config, roles)
        file = TextFile(path, config.encoding)
        if not "".join(file.head()).strip():
            raise UserError(f"{path} is empty: it has no rows.")
        if is_json(file):
            return json_table(file)
        if is_user_lines(file, config):
            return user_lines_table(file, config)
        return delimited_table(file, config, roles)
