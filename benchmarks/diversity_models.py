"""The models that the diversity benchmarks share. Each is trained once, and kept in RUNS."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dr4sr.config.load import changed, load_config
from dr4sr.config.schema import Config
from dr4sr.data.load import load_dataset
from dr4sr.experiment.build import build
from dr4sr.experiment.plan import Planner
from dr4sr.recommender.reranking import Rerankers
from dr4sr.runs.store import Store
from dr4sr.stages.stage import Stage, Workspace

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
        "warmup_steps": 0,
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


@dataclass(frozen=True)
class Context:
    space: Workspace
    config: Config

    def using(self, settings: dict[str, Any]) -> Context:
        return Context(self.space, changed(self.config, settings))

    def model(self) -> Stage:
        return built(Planner(self.space).variant(self.config, "original"))

    def rerankers(self) -> Rerankers:
        return Planner(self.space).rerankers(self.config, has_embeddings=True)


def built(stage: Stage) -> Stage:
    build([stage])
    return stage


def context_of(runs: Path, name: str, loss: str = SOFTMAX) -> Context:
    config = load_config("default", settings=SETTINGS, loss=loss)
    return Context(Workspace(load_dataset(name, config.data), Store(runs / name)), config)
