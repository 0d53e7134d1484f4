"""From a baseline's name and settings to the baseline."""

from typing import Any

from dr4sr.baselines.baseline import Baseline
from dr4sr.baselines.inf_ae import InfiniteAutoencoder
from dr4sr.baselines.melt import MELT
from dr4sr.baselines.popularity import Popularity
from dr4sr.baselines.rules import Rules
from dr4sr.config.schema import ModelConfig
from dr4sr.data.dataset import Dataset
from dr4sr.models.registry import chosen_similarity, construct, constructor_arguments

BASELINES: dict[str, type[Baseline | MELT]] = {
    "inf-ae": InfiniteAutoencoder,
    "melt": MELT,
    "popularity": Popularity,
    "rules": Rules,
}


def is_baseline(config: ModelConfig) -> bool:
    return config.name.lower() in BASELINES


def is_network(config: ModelConfig) -> bool:
    """True for the target models and for MELT."""
    return BASELINES.get(config.name.lower(), MELT) is MELT


def baseline_identity(config: ModelConfig) -> dict[str, Any]:
    name = config.name.lower()
    return {"name": name, **constructor_arguments(BASELINES[name], config)}


def build_baseline(config: ModelConfig, dataset: Dataset) -> Baseline | MELT:
    chosen_similarity(config)  # Refuses one.
    return construct(BASELINES[config.name.lower()], config, len(dataset.items), dataset.train)
