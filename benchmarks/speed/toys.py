"""The data that every side of the benchmark works on."""

import json
from pathlib import Path

import numpy as np

from dr4sr.config.load import load_config
from dr4sr.data.load import load_dataset
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import windows
from dr4sr.regenerator.mining import mine
from dr4sr.regenerator.pairing import pair

# The plain baseline decodes freely and starts at N(0, 0.02).
_LIKE_THE_BASELINE = {
    "decoding.gamma": 1,
    "model.attention_init": "normal",
    "regenerator.attention_init": "normal",
}
CONFIG = load_config("paper", settings=_LIKE_THE_BASELINE)
TOYS = load_dataset("toys", CONFIG.data)
SOURCES = windows(TOYS.train, 50, last_only=True)[0]


def patterns_and_pairs() -> tuple[Sequences, tuple[Ints, Ints]]:
    patterns = mine(TOYS.train, 5, 2)
    return patterns, pair(SOURCES, patterns, 10, np.random.default_rng(0))


def write_for_peers(path: Path) -> None:
    toys = {"train": TOYS.train.tolist(), "targets": TOYS.validation.targets.tolist()}
    path.write_text(json.dumps(toys))
