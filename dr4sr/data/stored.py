"""A split dataset inside a run's folder, so that the run needs nothing from outside."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dr4sr.artifacts.files import read_table, write_table
from dr4sr.data.dataset import Catalogue, Dataset, HeldOut
from dr4sr.data.provenance import from_arrow, to_arrow
from dr4sr.data.sequences import Sequences
from dr4sr.data.vocabulary import Vocabulary


def _held_out(folder: Path, name: str, whole: Sequences, users: pa.Table) -> HeldOut:
    if name in users.column_names:  # Format 1 had each user's one target, or 0, by its position.
        positions = np.array(users[name])
        owners = np.flatnonzero(positions)
        rows = whole.offsets[owners] + positions[owners]
        return HeldOut.at(whole, owners, positions[owners], whole.items[rows])
    return HeldOut.at(whole, *map(np.array, read_table(folder / f"{name}.parquet").columns))


def describe(dataset: Dataset) -> dict[str, Any]:
    return {
        "name": dataset.name,
        "users": len(dataset.users),
        "items": len(dataset.items),
        "interactions": len(dataset.whole.items),
        "split": dataset.split,
        "ticks_per_second": dataset.ticks_per_second,
        "trained_users": len(dataset.train),
        "mask_history": dataset.mask_history,
        "notes": dataset.notes,
        "event_types": dataset.event_types,
        "target_event": dataset.target_event,
        "category_names": dataset.catalogue.category_names,
    }


def tables(dataset: Dataset) -> dict[str, pa.Table]:
    dataset = dataset.with_later_items()
    users = {
        "id": pa.array(dataset.users.ids, pa.large_string()),
        "items": to_arrow(dataset.whole),
        "train": np.pad(dataset.train.lengths, (0, len(dataset.users) - len(dataset.train))),
    }
    for name, column in (("events", dataset.events), ("times", dataset.times)):
        if column is not None:
            users[name] = to_arrow(Sequences(column, dataset.whole.offsets))
    items = {"id": pa.array(dataset.items.ids, pa.large_string())}
    if dataset.catalogue.names is not None:
        items["name"] = pa.array(dataset.catalogue.names, pa.large_string())
    if dataset.catalogue.categories is not None:
        items["categories"] = to_arrow(dataset.catalogue.categories)
    held_out = {
        name: {"user": split.users, "history": split.histories.lengths, "target": split.targets}
        for name, split in (("validation", dataset.validation), ("test", dataset.test))
    }
    return {
        name: pa.table(columns)
        for name, columns in {"users": users, "items": items, **held_out}.items()
    }


def save_dataset(dataset: Dataset, folder: Path) -> dict[str, Any]:
    """Write the tables, and return the description that `open_dataset` needs with them."""
    for name, table in tables(dataset).items():
        write_table(folder / f"{name}.parquet", table)
    return describe(dataset)


def open_dataset(folder: Path, description: dict[str, Any]) -> Dataset:
    users, items = read_table(folder / "users.parquet"), read_table(folder / "items.parquet")
    whole, trained = from_arrow(users["items"]), description.get("trained_users", len(users))
    events, times = (
        from_arrow(users[name]).items if name in users.column_names else None
        for name in ("events", "times")
    )
    dataset = Dataset(
        name=description["name"],
        users=Vocabulary(users["id"].to_pylist()),
        items=Vocabulary(items["id"].to_pylist()),
        whole=whole,
        train=whole.cut(whole.offsets[:trained], np.array(users["train"])[:trained]),
        validation=_held_out(folder, "validation", whole, users),
        test=_held_out(folder, "test", whole, users),
        mask_history=description["mask_history"],
        catalogue=Catalogue(
            items["name"].to_pylist() if "name" in items.column_names else None,
            from_arrow(items["categories"]) if "categories" in items.column_names else None,
            description["category_names"],
        ),
        events=events,
        event_types=description["event_types"],
        notes=description["notes"],
        target_event=description["target_event"],
        split=description.get("split", "leave-one-out"),
        times=times,
        ticks_per_second=description.get("ticks_per_second", 1),
    )
    return dataset.knowing(description["items"])
