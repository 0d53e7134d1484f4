"""From a model's name and settings to the model."""

import inspect
from typing import Any, TypeVar

from dr4sr.config.schema import ModelConfig
from dr4sr.config.typed import arguments_for
from dr4sr.data.dataset import SideData
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError, unknown
from dr4sr.models.cl4srec import CL4SRec
from dr4sr.models.encoder import Encoder
from dr4sr.models.fmlp import FMLP
from dr4sr.models.gce_gnn import GCEGNN
from dr4sr.models.gru4rec import GRU4Rec
from dr4sr.models.metric.collaborative import CML, LRML, MatrixFactorisation, TransCF
from dr4sr.models.metric.distance import Distance
from dr4sr.models.metric.mrmn import MRMN
from dr4sr.models.metric.relations import Relational
from dr4sr.models.metric.translation import Translated
from dr4sr.models.model import Model
from dr4sr.models.own_code import code_digest
from dr4sr.models.plugins import blaming, find_own_encoder, installed_names
from dr4sr.models.sasrec import SASRec
from dr4sr.models.similarity import Dot, Similarity
from dr4sr.nn.attention import init_xavier

T = TypeVar("T")

ENCODERS: dict[str, type[Encoder]] = {"sasrec": SASRec, "gru4rec": GRU4Rec, "fmlp": FMLP}
# These learn a vector for each user, and each has a similarity of its own.
USER_MODELS: dict[str, type[Model]] = {
    "mf": MatrixFactorisation,
    "cml": CML,
    "lrml": LRML,
    "transcf": TransCF,
    "mrmn": MRMN,
}
SIMILARITIES: dict[str, type[Similarity]] = {
    "distance": Distance,
    "lrml": Relational,
    "transcf": Translated,
}
# Models that are more than an encoder: they change the item table, the similarity or the loss.
MODELS: dict[str, type[Model]] = {"gce-gnn": GCEGNN, "cl4srec": CL4SRec, **USER_MODELS}
# These live in `dr4sr.baselines`, and are named here for the message on an unknown name.
BASELINE_NAMES = ("inf-ae", "melt", "popularity", "rules")
# A constructor that names one of these is given it. Its other arguments are its settings.
_SHAPE = ("width", "max_length")
_DATA = ("item_count", "user_count", "histories", "side_data")
_NO_HISTORIES, _NO_SIDE_DATA = Sequences.from_lists([]), SideData()
# Only MRMN sets these arguments of its similarity.
_BY_EVENT_TYPE = ("margins", "ranked")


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


def _named(kind: type, **offered: Any) -> dict[str, Any]:
    return {name: offered[name] for name in offered if name in inspect.signature(kind).parameters}


def construct(
    kind: type[T],
    config: ModelConfig,
    item_count: int,
    histories: Sequences,
    side_data: SideData = _NO_SIDE_DATA,
) -> T:
    data = dict(zip(_DATA, (item_count, len(histories), histories, side_data), strict=True))
    return kind(**constructor_arguments(kind, config) | _named(kind, **data))


def reads_side_data(config: ModelConfig) -> bool:
    return "side_data" in inspect.signature(find_network(config.name)).parameters


def chosen_similarity(config: ModelConfig) -> dict[str, Any]:
    """The `name` and `args` of the similarity that replaces a sequence model's dot product."""
    name = config.name.lower()
    if config.similarity and name in (*USER_MODELS, *BASELINE_NAMES):
        raise UserError(
            f"{name} scores items in its own way. --similarity is for sequence models, such as "
            "sasrec."
        )
    if config.similarity is None or config.similarity == "dot":
        if config.similarity_args:
            raise UserError("model.similarity_args needs --similarity distance, lrml or transcf.")
        return {}
    kind, supplied = SIMILARITIES[config.similarity], _SHAPE + _DATA + _BY_EVENT_TYPE
    parameters = inspect.signature(kind).parameters
    defaults = {key: one.default for key, one in parameters.items() if key not in supplied}
    given = arguments_for(kind, config.similarity_args, "model.similarity_args", supplied)
    return {"name": config.similarity, "args": defaults | given}


def model_arguments(config: ModelConfig) -> dict[str, Any]:
    return constructor_arguments(find_network(config.name), config)


def model_identity(config: ModelConfig) -> dict[str, Any]:
    """What a trained model's results depend on."""
    shape: dict[str, Any] = {"width": config.width, "max_length": config.max_length}
    if config.attention_init != "normal":
        shape["attention_init"] = config.attention_init
    if similarity := chosen_similarity(config):
        shape["similarity"] = similarity
    if is_own(config.name):
        # The code holds the defaults, and where its file lies does not matter.
        kind = find_encoder(config.name)
        given = arguments_for(kind, config.args, "model.args", _SHAPE + _DATA)
        return {"name": kind.__name__, "code": code_digest(kind), **shape, "args": given}
    return {"name": config.name.lower(), **shape, **model_arguments(config)}


def build_model(
    config: ModelConfig,
    item_count: int,
    histories: Sequences = _NO_HISTORIES,
    side_data: SideData = _NO_SIDE_DATA,
) -> Model:
    """`histories` is `Dataset.train`: one training sequence per user, and nothing held out."""
    kind: type[Encoder | Model] = find_network(config.name)
    with blaming(f"Cannot build {config.name}"):
        built = construct(kind, config, item_count, histories, side_data)
    if not isinstance(built, Model):
        built = Model(item_count, config.width, config.max_length, built, Dot())
    if config.attention_init == "xavier":
        init_xavier(built)
    if chosen := chosen_similarity(config):
        similarity = SIMILARITIES[chosen["name"]]
        data = _named(similarity, width=config.width, item_count=item_count, histories=histories)
        built.similarity = similarity(**data, **chosen["args"])
    return built
