"""Settings for reading and splitting a log."""

from dataclasses import dataclass
from typing import Annotated, Literal

from dr4sr.config.bounds import Bounds, Count, Share
from dr4sr.config.typed import Section


@dataclass(frozen=True)
class DataConfig(Section):
    # A column's name, or its number from 1. Unset columns are recognised by name.
    # For `time` and `event`, "off" says that no column is to be used.
    user: str | None = None
    item: str | None = None
    time: str | None = None
    event: str | None = None
    # The column that lists the items before each row's item, or "off".
    history: str | None = None
    # What separates the items in one cell: a text, "space", or "off" if a cell is one item.
    list_separator: str | None = None
    # Which files of a folder form the log, as a pattern such as `likes-*.csv`.
    files: str | None = None
    # Which sheet of a workbook.
    sheet: str | None = None
    # `table` has one event a row, `sequences` one user a line.
    layout: Literal["auto", "table", "sequences"] = "auto"
    separator: str | None = None
    header: Literal["auto", "present", "absent"] = "auto"
    # `standard` lets any quoted value span lines, and `none` reads quotation marks as text.
    quoting: Literal["auto", "standard", "none"] = "auto"
    encoding: str = "utf-8"
    # day-first, month-first, year-first, decimal-comma, decimal-point, or a strptime pattern.
    time_format: str | None = None
    # Where only some times name their zone, the zone of the others.
    time_zone: str | None = None
    # Ids that mean "unknown", such as NA. Their rows are left out, like those with no id.
    missing_ids: tuple[str, ...] = ()
    # Conditions that a row must meet, such as `rating >= 4`. "all" keeps every row.
    where: tuple[str, ...] = ()
    # The event types to keep. Empty keeps them all.
    keep_events: tuple[str, ...] = ()
    # Rows with the same user, item, time and event type as an earlier row.
    duplicates: Literal["drop", "keep"] = "drop"
    # Keep users and items with at least this many interactions.
    k_core: Annotated[int, Bounds(0)] = 0
    # `auto` splits in time if the log has dates or timestamps.
    split: Literal["auto", "time", "leave-one-out"] = "auto"
    # Where test and validation begin. Either one splits in time.
    split_date: str | None = None
    validation_date: str | None = None
    # Only events of this type, such as purchases, are targets.
    target_event: str | None = None
    # The most targets of each of validation and test. More are sampled.
    max_targets: Count = 50_000
    # `file-order` says that rows of one user and one time are in their real order.
    ties: Literal["auto", "file-order"] = "auto"
    # Keep any one user from outweighing the others.
    bound_users: bool = True
    # The largest share of the rows that may lack a user, an item or a time.
    max_missing: Share = 0.2
    # Whether an item in the history can be recommended again. `auto` asks the training data.
    repeats: Literal["auto", "mask", "allow"] = "auto"
    # A table with one row per item, and its columns where their names are unusual.
    catalogue: str | None = None
    # Whether its items with no training event can be recommended. `k_core` turns this off.
    new_items: bool = True
    catalogue_item: str | None = None
    catalogue_name: str | None = None
    catalogue_category: str | None = None
