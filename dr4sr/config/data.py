"""Settings for reading and splitting a log."""

from dataclasses import dataclass
from typing import Annotated, Literal

from dr4sr.config.bounds import Bounds


@dataclass(frozen=True)
class DataConfig:
    # A column's name, or its number from 1. Unset columns are recognised by name.
    user: str | None = None
    item: str | None = None
    time: str | None = None
    event: str | None = None
    # Keep users and items with at least this many interactions.
    k_core: Annotated[int, Bounds(0)] = 0
    # Whether an item in the history can be recommended again. `auto` asks the training data.
    repeats: Literal["auto", "mask", "allow"] = "auto"
