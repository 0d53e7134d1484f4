"""From a model's name and settings to the model."""

import inspect
from typing import Any, TypeVar

from dr4sr.config.schema import ModelConfig
from dr4sr.config.typed import arguments_for
from dr4sr.data.sequences import Sequences
from dr4sr.errors import unknown
from dr4sr.models.cl4srec import CL4SRec
from dr4sr.models.encoder import Encoder
from dr4sr.models.fmlp import FMLP
from dr4sr.models.gce_gnn import GCEGNN
from dr4sr.models.gru4rec import GRU4Rec
from dr4sr.models.model import Model
from dr4sr.models.own_code import code_digest
from dr4sr.models.plugins import blaming, find_own_encoder, installed_names
from dr4sr.models.sasrec import SASRec
from dr4sr.models.similarity import Dot

T = TypeVar("T")

ENCODERS: dict[str, type[Encoder]] = {"sasrec": SASRec, "gru4rec": GRU4Rec, "fmlp": FMLP}
# Models that are more than an encoder: they change the item table, the similarity or the loss.
MODELS: dict[str, type[Model]] = {"gce-gnn": GCEGNN, "cl4srec": CL4SRec}
# These live in `dr4sr.baselines`, and are named here for the message on an unknown name.
BASELINE_NAMES = ("inf-ae", "melt", "popularity", "rules")
# A constructor that names one of these is given it. Its other arguments are its settings.
_SHAPE = ("width", "max_length")
_DATA = ("item_count", "user_count", "histories")
_NO_HISTORIES = Sequences.from_lists([])


def find_encoder(name: str) -> type[Encoder]:
    found = ENCODERS.get(name.lower()) or find_own_encoder(name)
    if found is None:
        raise unknown("model", name, [*ENCODERS, *MODELS, *BASELINE_NAMES, *installed_names()])
    return found


def is_own(name: str) -> bool:
    return name.lower() not in (*ENCODERS, *MODELS, *BASELINE_NAMES)


def find_network(name: str) -> type[Encoder] | type[Model]:
    return MODELS.get(name.lower()) or find_encoder(name)


def constructor_arguments(kind: type, config: ModelConfig) -> dict[str, Any]:
    """The arguments that do not come from the data, checked, with the defaults filled in."""
    signature = inspect.signature(kind)
    shape = {name: getattr(config, name) for name in _SHAPE if name in signature.parameters}
    settings = arguments_for(kind, config.args, "model.args", _SHAPE + _DATA)
    parameters = signature.parameters.values()
    defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
    return defaults | shape | settings


def construct(kind: type[T], config: ModelConfig, item_count: int, histories: Sequences) -> T:
    data = {"item_count": item_count, "user_count": len(histories), "histories": histories}
    named = {name: data[name] for name in _DATA if name in inspect.signature(kind).parameters}
    return kind(**constructor_arguments(kind, config) | named)


def model_arguments(config: ModelConfig) -> dict[str, Any]:
    return constructor_arguments(find_network(config.name), config)


def model_identity(config: ModelConfig) -> dict[str, Any]:
    """What a trained model's results depend on."""
    shape = {"width": config.width, "max_length": config.max_length}
    if is_own(config.name):
        # The code holds the defaults, and where its file lies does not matter.
        kind = find_encoder(config.name)
        given = arguments_for(kind, config.args, "model.args", _SHAPE + _DATA)
        return {"name": kind.__name__, "code": code_digest(kind), **shape, "args": given}
    return {"name": config.name.lower(), **shape, **model_arguments(config)}


def build_model(
    config: ModelConfig, item_count: int, histories: Sequences = _NO_HISTORIES
) -> Model:
    """`histories` is `Dataset.train`: one training sequence per user, and nothing held out."""
    kind: type[Encoder | Model] = find_network(config.name)
    with blaming(f"Cannot build {config.name}"):
        built = construct(kind, config, item_count, histories)
    if isinstance(built, Model):
        return built
    return Model(item_count, config.width, config.max_length, built, Dot())
