"""A split dataset inside a run's folder, so that the run needs nothing from outside."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dr4sr.artifacts.files import read_table, write_table
from dr4sr.data.dataset import Catalogue, Dataset, HeldOut
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.split import held_out_at
from dr4sr.data.traced import from_arrow, to_arrow
from dr4sr.data.vocabulary import Vocabulary


def _positions(held_out: HeldOut, user_count: int) -> Ints | pa.Array:
    """Where each user's target lies in that user's sequence, or 0 for a user without one.

    If some user has several, every user has a list.
    """
    counts = np.bincount(held_out.users, minlength=user_count)
    if counts.max() > 1:
        return to_arrow(Sequences.from_lengths(held_out.histories.lengths, counts))
    positions = np.zeros(user_count, np.int64)
    positions[held_out.users] = held_out.histories.lengths
    return positions


def _held_out(whole: Sequences, column: pa.ChunkedArray) -> HeldOut:
    if pa.types.is_nested(column.type):
        lists = from_arrow(column)
        return held_out_at(whole, lists.owners, lists.items)
    positions = np.array(column)
    return held_out_at(whole, np.flatnonzero(positions), positions[positions > 0])


def describe(dataset: Dataset) -> dict[str, Any]:
    return {
        "name": dataset.name,
        "users": len(dataset.users),
        "items": len(dataset.items),
        "interactions": len(dataset.whole.items),
        "mask_history": dataset.mask_history,
        "notes": dataset.notes,
        "event_types": dataset.event_types,
        "target_event": dataset.target_event,
        "category_names": dataset.catalogue.category_names,
    }


def tables(dataset: Dataset) -> dict[str, pa.Table]:
    users = {
        "id": pa.array(dataset.users.ids, pa.large_string()),
        "items": to_arrow(dataset.whole),
        "train": dataset.train.lengths,
        "validation": _positions(dataset.validation, len(dataset.users)),
        "test": _positions(dataset.test, len(dataset.users)),
    }
    if dataset.events is not None:
        users["events"] = to_arrow(Sequences(dataset.events, dataset.whole.offsets))
    items = {"id": pa.array(dataset.items.ids, pa.large_string())}
    if dataset.catalogue.names is not None:
        items["name"] = pa.array(dataset.catalogue.names, pa.large_string())
    if dataset.catalogue.categories is not None:
        items["categories"] = to_arrow(dataset.catalogue.categories)
    return {"users": pa.table(users), "items": pa.table(items)}


def save_dataset(dataset: Dataset, folder: Path) -> dict[str, Any]:
    """Write the tables, and return the description that `open_dataset` needs with them."""
    for name, table in tables(dataset).items():
        write_table(folder / f"{name}.parquet", table)
    return describe(dataset)


def open_dataset(folder: Path, description: dict[str, Any]) -> Dataset:
    users, items = read_table(folder / "users.parquet"), read_table(folder / "items.parquet")
    whole = from_arrow(users["items"])
    return Dataset(
        name=description["name"],
        users=Vocabulary(users["id"].to_pylist()),
        items=Vocabulary(items["id"].to_pylist()),
        whole=whole,
        train=whole.cut(whole.offsets[:-1], np.array(users["train"])),
        validation=_held_out(whole, users["validation"]),
        test=_held_out(whole, users["test"]),
        mask_history=description["mask_history"],
        catalogue=Catalogue(
            items["name"].to_pylist() if "name" in items.column_names else None,
            from_arrow(items["categories"]) if "categories" in items.column_names else None,
            description["category_names"],
        ),
        events=from_arrow(users["events"]).items if "events" in users.column_names else None,
        event_types=description["event_types"],
        notes=description["notes"],
        target_event=description["target_event"],
    )
