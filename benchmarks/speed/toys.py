"""The data that every side of the benchmark works on."""

import numpy as np

from dr4sr.config.load import load_config
from dr4sr.data.load import load_dataset
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import windows
from dr4sr.regenerator.mining import mine
from dr4sr.regenerator.pairing import pair

# The plain baseline decodes freely, has negatives outside the sequence and starts at N(0, 0.02).
_LIKE_THE_BASELINE = {
    "decoding.gamma": 1,
    "loss.exclude_seen": True,
    "model.attention_init": "normal",
    "regenerator.attention_init": "normal",
}
CONFIG = load_config("paper", settings=_LIKE_THE_BASELINE)
TOYS = load_dataset("toys", CONFIG.data)
SOURCES = windows(TOYS.train, 50, last_only=True)[0]
# The plain decoder is timed on these sources alone.
SAMPLE = np.random.default_rng(0).choice(len(SOURCES), 150, replace=False)
# The plain regenerator is timed on this many steps of its epoch.
SAMPLED_STEPS = 25


def patterns_and_pairs() -> tuple[Sequences, tuple[Ints, Ints]]:
    patterns = mine(TOYS.train, 5, 2)
    return patterns, pair(SOURCES, patterns, 10, np.random.default_rng(0))
