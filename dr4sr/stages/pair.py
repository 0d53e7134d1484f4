"""The stage that pairs each sequence with patterns that it holds."""

import numpy as np
import pyarrow as pa

from dr4sr.artifacts.files import write_table
from dr4sr.config.schema import Config, PairingConfig
from dr4sr.data.provenance import read_sequences
from dr4sr.regenerator.pairing import pair, regenerator_sources
from dr4sr.stages.mine import PATTERNS, plan_mine
from dr4sr.stages.stage import Job, Stage, Summary, Workspace

PAIRS = "pairs.parquet"


def plan_pair(space: Workspace, config: Config) -> Stage:
    settings = {"pairing": config.pairing, "seed": config.seed}
    inputs, data = {"patterns": plan_mine(space, config.mining)}, {"train": space.digests.train}
    return Stage(
        "pair", f"Pair sequences, seed {config.seed}", space, _pair, settings, inputs, data
    )


def _pair(job: Job, pairing: PairingConfig, seed: int) -> Summary:
    sequences = regenerator_sources(job.dataset.train, pairing)[0]
    patterns, rng = (
        read_sequences(job.inputs["patterns"].path / PATTERNS),
        np.random.default_rng(seed),
    )
    sources, targets = pair(sequences, patterns, pairing.patterns_per_sequence, rng)
    write_table(job.folder / PAIRS, pa.table({"source": sources, "pattern": targets}))
    return {"pairs": len(sources)}
