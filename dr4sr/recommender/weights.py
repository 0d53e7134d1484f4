"""A trained model in a stage's folder."""

from pathlib import Path

from dr4sr.artifacts.files import read_tensors, write_tensors
from dr4sr.config.schema import ModelConfig
from dr4sr.data.dataset import Dataset
from dr4sr.models.model import Model
from dr4sr.models.registry import build_model

WEIGHTS = "model.safetensors"


def save_model(model: Model, folder: Path) -> None:
    write_tensors(folder / WEIGHTS, model.state_dict())


def load_model(folder: Path, config: ModelConfig, dataset: Dataset) -> Model:
    model = build_model(config, len(dataset.items))
    model.load_state_dict(read_tensors(folder / WEIGHTS))
    return model.eval()
