"""The stages that need no network: mining, and pairing sequences with patterns."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dr4sr.artifacts.files import read_table, write_table
from dr4sr.artifacts.store import Artifact, Stage
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.traced import from_arrow, to_arrow
from dr4sr.data.windows import windows
from dr4sr.pipeline.context import Context
from dr4sr.progress import say
from dr4sr.regeneration.mining import mine
from dr4sr.regeneration.pairing import pair


def mine_stage(context: Context) -> Artifact:
    config = context.config.mining

    def build(folder: Path) -> dict[str, Any]:
        patterns = mine(context.dataset.train, config.alpha, config.beta)
        write_table(folder / "patterns.parquet", pa.table({"items": to_arrow(patterns)}))
        say(f"Mined {len(patterns):,} patterns.")
        counts = zip(*np.unique(patterns.lengths, return_counts=True), strict=True)
        return {"patterns": len(patterns), "by_length": {str(n): int(c) for n, c in counts}}

    depends = {"train": context.fingerprints.train, "mining": config}
    return context.store.get(Stage("mine", 1, depends), build)


def read_patterns(mined: Artifact) -> Sequences:
    return from_arrow(read_table(mined.path / "patterns.parquet")["items"])


def regenerator_sources(context: Context) -> tuple[Sequences, Ints]:
    """The sequences that the regenerator reads, and the user of each."""
    config = context.config.pairing
    return windows(context.dataset.train, config.max_length, config.long_histories == "last")


def pair_stage(context: Context) -> Artifact:
    config, mined = context.config, mine_stage(context)

    def build(folder: Path) -> dict[str, Any]:
        rng, limit = np.random.default_rng(config.seed), config.pairing.patterns_per_sequence
        sources, patterns = pair(regenerator_sources(context)[0], read_patterns(mined), limit, rng)
        write_table(folder / "pairs.parquet", pa.table({"source": sources, "pattern": patterns}))
        return {"pairs": len(sources)}

    depends = {"patterns": mined.key, "pairing": config.pairing, "seed": config.seed}
    return context.store.get(Stage("pair", 1, depends), build)


def read_pairs(paired: Artifact) -> tuple[Ints, Ints]:
    table = read_table(paired.path / "pairs.parquet")
    return np.array(table["source"]), np.array(table["pattern"])
