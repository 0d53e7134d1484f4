"""The models that the diversity benchmarks share. Each is trained once, and kept in RUNS."""

from pathlib import Path
from typing import Any

from dr4sr.pipeline.context import Context

from dr4sr.config.load import load_config
from dr4sr.data.load import load_dataset
from dr4sr.runs.store import Store

DATASETS = ("beauty", "toys")
SOFTMAX = "sampled-softmax"
# Spelled out, so that a change of the preset does not move the results.
SETTINGS: dict[str, Any] = {
    "seed": 0,
    "device": "cpu",
    "data.repeats": "mask",
    "model": {"name": "sasrec", "width": 64, "max_length": 50, "long_histories": "windows"},
    "model.args": {"layers": 2, "heads": 2, "hidden": 128, "dropout": 0.5},
    "loss.samples": 1024,
    "training": {
        "batch_size": 256,
        "batch_events": 1700,
        "optimizer": "adam",
        "learning_rate": 3e-3,
        "beta2": 0.999,
        "weight_decay": None,
        "embedding_updates": "auto",
        "average_steps": 400,
        "round_steps": 300,
        "scale_rounds": False,
        "patience": 2,
        "max_rounds": 10,
        "precision": "auto",
    },
}


def context_of(runs: Path, name: str, loss: str = SOFTMAX) -> Context:
    config = load_config("default", settings=SETTINGS, loss=loss)
    return Context.of(load_dataset(name, config.data), config, Store(runs / name))
