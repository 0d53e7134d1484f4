"""Writing `run.json`, which says what the run holds, and the regenerated set."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dr4sr.artifacts.files import write_table
from dr4sr.artifacts.store import Stage
from dr4sr.config.load import for_variant
from dr4sr.data.stored import save_dataset
from dr4sr.data.traced import NONE
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.earlier import replace_record
from dr4sr.pipeline.regeneration import StagedMaterial
from dr4sr.pipeline.variants import Trained

REGENERATED = "regenerated.parquet"


def write_record(context: Context, trained: Trained, chosen: str, **facts: Any) -> None:
    stage = Stage("dataset", 1, {"dataset": context.fingerprints.whole})
    dataset = context.store.get(stage, lambda folder: save_dataset(context.dataset, folder))
    keys = {name: {str(n): one.key for n, one in seeds.items()} for name, seeds in trained.items()}
    record = {"config": asdict(context.config), "dataset": dataset.key, "trained": keys}
    replace_record(context, record | {"chosen": chosen} | facts)


def write_regenerated(context: Context) -> tuple[Path, int]:
    """DR4SR's training set in the user's own ids, with each sequence's origin. Returns its size."""
    config, variant = for_variant(context.config, "dr4sr")
    mixture, dataset = (
        StagedMaterial(context.using(config)).mixture(variant.shares),
        context.dataset,
    )
    pool, numbers = mixture.draw(np.random.default_rng(config.seed))
    items = pa.array(dataset.items.ids, pa.large_string()).take(pool.sequences.items)
    users = pa.array(dataset.users.ids, pa.large_string())
    table = {
        "items": pa.LargeListArray.from_arrays(pool.sequences.offsets, items),
        "source": pa.array(mixture.names).take(numbers),
        "user": users.take(pa.array(pool.users, mask=pool.users == NONE)),
        "memory": pa.array(pool.memories, mask=pool.memories == NONE),
    }
    write_table(context.store.run / REGENERATED, pa.table(table))
    return context.store.run / REGENERATED, len(pool)
