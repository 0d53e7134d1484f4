"""The stage that mines patterns from the training split."""

import numpy as np

from dr4sr.config.schema import MiningConfig
from dr4sr.data.provenance import write_sequences
from dr4sr.progress import say
from dr4sr.regenerator.mining import mine
from dr4sr.stages.stage import Job, Stage, Summary, Workspace

PATTERNS = "patterns.parquet"


def plan_mine(space: Workspace, mining: MiningConfig) -> Stage:
    data = {"train": space.digests.train}
    return Stage("mine", "Mine patterns", space, _mine, {"mining": mining}, identity=data)


def _mine(job: Job, mining: MiningConfig) -> Summary:
    patterns = mine(job.dataset.train, mining.alpha, mining.beta)
    write_sequences(job.folder / PATTERNS, patterns)
    say(f"Mined {len(patterns):,} patterns.")
    counts = zip(*np.unique(patterns.lengths, return_counts=True), strict=True)
    return {"patterns": len(patterns), "by_length": {str(n): int(count) for n, count in counts}}
