"""The data that every side of the benchmark works on."""

import numpy as np

from dr4sr.config.load import load_config
from dr4sr.data.load import load_dataset
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import windows
from dr4sr.regeneration.mining import mine
from dr4sr.regeneration.pairing import pair

CONFIG = load_config("paper")
TOYS = load_dataset("toys", CONFIG.data)
SOURCES = windows(TOYS.train, 50, last_only=True)[0]
# The plain decoder is timed on these sources alone.
SAMPLE = np.random.default_rng(0).choice(len(SOURCES), 150, replace=False)
# The plain regenerator is timed on this many steps of its epoch.
SAMPLED_STEPS = 25


def patterns_and_pairs() -> tuple[Sequences, tuple[Ints, Ints]]:
    patterns = mine(TOYS.train, 5, 2)
    return patterns, pair(SOURCES, patterns, 10, np.random.default_rng(0))
