"""How often each sampler, as published, draws the user's next item under the trained CML.

`python false_negatives.py RUNS`, after `beauty.py`.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from beauty import scorer_of
from shared import save

from dr4sr.config.data import DataConfig
from dr4sr.config.schema import LossConfig
from dr4sr.data.batch import Batch
from dr4sr.data.examples import Examples
from dr4sr.data.load import load_dataset
from dr4sr.losses.samplers import build_sampler

BATCHES, USERS, DRAWS = 200, 37, 20

if __name__ == "__main__":
    dataset = load_dataset("beauty", DataConfig())
    table = scorer_of(Path(sys.argv[1]), "cml", dataset).table()
    counts = np.bincount(dataset.train.items, minlength=len(dataset.items))
    groups = np.random.default_rng(0).choice(len(dataset.validation.users), (BATCHES, USERS))
    torch.manual_seed(0)
    for name in ("uniform", "popularity", "two-stage"):
        config = LossConfig(negatives=name, popularity_power=1, max_weight=None)
        sampler, hits = build_sampler(config, counts), []
        for split in map(dataset.validation.take, groups):
            examples = Examples.next_items(split.histories, np.zeros(USERS, np.int64))
            drawn = sampler.own(Batch(split.histories, examples=examples), table, DRAWS)
            hits.append(drawn == split.targets[split.histories.owners[examples.rows], None])
        save("false negatives", name, {"per_100000_draws": 1e5 * np.concatenate(hits).mean()})
