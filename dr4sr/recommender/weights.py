"""A trained model or baseline in a stage's folder."""

from pathlib import Path

from dr4sr.artifacts.files import read_tensors, write_tensors
from dr4sr.artifacts.store import Artifact
from dr4sr.baselines.baseline import Baseline
from dr4sr.baselines.blend import Blend
from dr4sr.baselines.registry import build_baseline, is_baseline, is_network
from dr4sr.baselines.rules import Rules
from dr4sr.config.schema import Config, ModelConfig
from dr4sr.data.dataset import Dataset
from dr4sr.evaluation.scorer import Scorer
from dr4sr.models.model import Model
from dr4sr.models.registry import build_model

WEIGHTS = "model.safetensors"


def save_model(model: Model, folder: Path) -> None:
    write_tensors(folder / WEIGHTS, model.state_dict())


def load_model(folder: Path, config: ModelConfig, dataset: Dataset) -> Model:
    """A network, which MELT is too."""
    model: Baseline | Model
    if is_baseline(config):
        model = build_baseline(config, dataset)
    else:
        model = build_model(config, len(dataset.items), dataset.train, dataset.side_data)
    assert isinstance(model, Model)
    model.load_state_dict(read_tensors(folder / WEIGHTS))
    return model.eval()


def load_scorer(artifact: Artifact, config: Config, dataset: Dataset) -> Scorer:
    """What a training stage made, on the CPU. `config` holds the variant's own settings."""
    if is_network(config.model):
        return load_model(artifact.path, config.model, dataset)
    baseline = build_baseline(config.model, dataset)
    assert isinstance(baseline, Baseline)
    baseline.restore(read_tensors(artifact.path / WEIGHTS))
    return baseline


def load_blend(artifact: Artifact, network: Scorer) -> Blend:
    """What a blend stage made of `network`."""
    state, rules = read_tensors(artifact.path / WEIGHTS), Rules(network.item_count)
    rules.restore(state)
    return Blend(network, rules, float(state["weight"]))
