"""A trained model in a stage's folder."""

from pathlib import Path

from dr4sr.artifacts.files import read_tensors, write_tensors
from dr4sr.artifacts.store import Artifact
from dr4sr.config.schema import Config, ModelConfig
from dr4sr.data.dataset import Dataset
from dr4sr.evaluation.scorer import Scorer
from dr4sr.models.model import Model
from dr4sr.models.registry import build_model

WEIGHTS = "model.safetensors"


def save_model(model: Model, folder: Path) -> None:
    write_tensors(folder / WEIGHTS, model.state_dict())


def load_model(folder: Path, config: ModelConfig, dataset: Dataset) -> Model:
    model = build_model(config, len(dataset.items), dataset.train)
    model.load_state_dict(read_tensors(folder / WEIGHTS))
    return model.eval()


def load_scorer(artifact: Artifact, config: Config, dataset: Dataset) -> Scorer:
    """What a training stage made, on the CPU. `config` holds the variant's own settings."""
    return load_model(artifact.path, config.model, dataset)
