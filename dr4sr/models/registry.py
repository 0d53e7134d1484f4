"""From a model's name and settings to the model."""

import inspect
from typing import Any

from dr4sr.config.schema import ModelConfig
from dr4sr.config.typed import arguments_for
from dr4sr.errors import unknown
from dr4sr.models.encoder import Encoder
from dr4sr.models.gru4rec import GRU4Rec
from dr4sr.models.model import Model
from dr4sr.models.sasrec import SASRec
from dr4sr.models.similarity import Dot

ENCODERS: dict[str, type[Encoder]] = {"sasrec": SASRec, "gru4rec": GRU4Rec}
_SUPPLIED = ("width", "max_length")


def find_encoder(name: str) -> type[Encoder]:
    if name.lower() not in ENCODERS:
        raise unknown("model", name, ENCODERS)
    return ENCODERS[name.lower()]


def model_arguments(config: ModelConfig) -> dict[str, Any]:
    """All arguments of the model's constructor, checked, with the defaults filled in."""
    encoder = find_encoder(config.name)
    signature = inspect.signature(encoder)
    supplied = {name: getattr(config, name) for name in _SUPPLIED if name in signature.parameters}
    bound = signature.bind(
        **supplied, **arguments_for(encoder, config.args, "model.args", _SUPPLIED)
    )
    bound.apply_defaults()
    return dict(bound.arguments)


def model_identity(config: ModelConfig) -> dict[str, Any]:
    """What a trained model's results depend on."""
    shape = {"width": config.width, "max_length": config.max_length}
    return {"name": config.name.lower(), **shape, **model_arguments(config)}


def build_model(config: ModelConfig, item_count: int) -> Model:
    encoder = find_encoder(config.name)(**model_arguments(config))
    return Model(item_count, config.width, config.max_length, encoder, Dot())
