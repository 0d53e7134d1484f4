"""From a model's name and settings to the model. A new one is its class and a line in `MODELS`."""

from dataclasses import asdict, replace
from typing import Any

from dr4sr.config.schema import ModelConfig
from dr4sr.config.typed import arguments_for, parameters_of
from dr4sr.data.dataset import SideData
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError, unknown
from dr4sr.models.baselines.baseline import Baseline
from dr4sr.models.baselines.blend import Blend
from dr4sr.models.baselines.inf_ae import InfiniteAutoencoder
from dr4sr.models.baselines.melt import MELT
from dr4sr.models.baselines.popularity import Popularity
from dr4sr.models.baselines.recent import Recent
from dr4sr.models.baselines.rules import Rules
from dr4sr.models.baselines.teacher import TeacherModel
from dr4sr.models.bsarec import BSARec
from dr4sr.models.cl4srec import CL4SRec
from dr4sr.models.encoder import Encoder
from dr4sr.models.esasrec import ESASRec
from dr4sr.models.fmlp import FMLP
from dr4sr.models.gce_gnn import GCEGNN
from dr4sr.models.gru4rec import GRU4Rec
from dr4sr.models.hstu import HSTU
from dr4sr.models.metric.collaborative import CML, LRML, MatrixFactorisation, TransCF
from dr4sr.models.metric.distance import Distance
from dr4sr.models.metric.mrmn import MRMN
from dr4sr.models.metric.relations import Relational
from dr4sr.models.metric.translation import Translated
from dr4sr.models.model import Model
from dr4sr.models.own_code import code_digest
from dr4sr.models.plugins import GROUP, blaming, find_own_class, installed_names
from dr4sr.models.sasrec import SASRec
from dr4sr.models.similarity import Dot, Similarity
from dr4sr.nn.attention import init_xavier

# An encoder becomes a `Model` with item embeddings and a similarity.
MODELS: dict[str, type[Encoder | Model | Baseline]] = {
    "sasrec": SASRec,
    "gru4rec": GRU4Rec,
    "fmlp": FMLP,
    "gce-gnn": GCEGNN,
    "cl4srec": CL4SRec,
    "bsarec": BSARec,
    "hstu": HSTU,
    "esasrec": ESASRec,
    "mf": MatrixFactorisation,
    "cml": CML,
    "lrml": LRML,
    "transcf": TransCF,
    "mrmn": MRMN,
    "popularity": Popularity,
    "recent": Recent,
    "rules": Rules,
    "teacher": TeacherModel,
    "inf-ae": InfiniteAutoencoder,
    "melt": MELT,
    "blend": Blend,
}
SIMILARITIES: dict[str, type[Similarity]] = {
    "dot": Dot,
    "distance": Distance,
    "lrml": Relational,
    "transcf": Translated,
}
# A constructor that names one of these is given it. Its other arguments are its settings.
_SUPPLIED = ("width", "max_length", "item_count", "user_count", "histories", "side_data", "base")
# Only MRMN sets these arguments of its similarity.
_BY_EVENT_TYPE = ("margins", "ranked")


def find_model(name: str) -> type[Encoder | Model | Baseline]:
    found = MODELS.get(name.lower()) or find_own_class(name, Encoder, GROUP)
    if found is None:
        raise unknown("model", name, [*MODELS, *installed_names()])
    return found


def model_class(name: str) -> type[Model | Baseline]:
    """The class of the built model, which says how it is fitted and what it needs."""
    kind = find_model(name)
    return Model if issubclass(kind, Encoder) else kind


def needs_times(name: str) -> bool:
    kind = find_model(name)
    return issubclass(kind, Encoder) and kind.needs_times


def takes(name: str, argument: str) -> bool:
    return argument in parameters_of(find_model(name))


def completed(config: ModelConfig) -> ModelConfig:
    """The settings checked, with the constructors' defaults filled in."""
    if config.similarity and model_class(config.name).own_similarity:
        raise UserError(
            f"{config.name} scores items in its own way. --similarity is for sequence models, such "
            "as sasrec."
        )
    if config.similarity_args and config.similarity in (None, "dot"):
        raise UserError("model.similarity_args needs --similarity distance, lrml or transcf.")
    similarity, supplied = SIMILARITIES[config.similarity or "dot"], _SUPPLIED + _BY_EVENT_TYPE
    own = arguments_for(similarity, config.similarity_args, "model.similarity_args", supplied)
    args = arguments_for(find_model(config.name), config.args, "model.args", _SUPPLIED)
    return replace(config, args=args, similarity_args=own)


def model_identity(config: ModelConfig) -> dict[str, Any]:
    """What a trained model depends on, and is built from again."""
    if config.name.lower() in MODELS:
        return asdict(completed(config)) | {"name": config.name.lower()}
    # A user's code holds its defaults, and where its file lies does not matter.
    kind, given = find_model(config.name), {name.replace("-", "_") for name in config.args}
    config = completed(config)
    args = {name: value for name, value in config.args.items() if name.lower() in given}
    return asdict(replace(config, name=kind.__name__, args=args)) | {"code": code_digest(kind)}


def supplied_arguments(
    config: ModelConfig,
    items: int,
    histories: Sequences,
    side: SideData = SideData(),
    base: Any = None,
) -> dict[str, Any]:
    values = config.width, config.max_length, items, len(histories), histories, side, base
    return dict(zip(_SUPPLIED, values, strict=True))


def construct(kind: type, arguments: dict[str, Any], **offered: Any) -> Any:
    wanted = parameters_of(kind)
    return kind(**arguments, **{name: value for name, value in offered.items() if name in wanted})


def build_model(
    config: ModelConfig,
    item_count: int,
    histories: Sequences = Sequences.from_lists([]),
    side_data: SideData = SideData(),
    base: Model | Baseline | None = None,
) -> Any:
    """`histories` is `Dataset.train`, and `base` the trained model that this one builds on."""
    config = completed(config)
    offered = supplied_arguments(config, item_count, histories, side_data, base)
    with blaming(f"Cannot build {config.name}"):
        model = construct(find_model(config.name), config.args, **offered)
    if isinstance(model, Encoder):
        model = Model(item_count, config.width, config.max_length, model, Dot())
    if isinstance(model, Model) and config.attention_init == "xavier":
        init_xavier(model)
    if config.similarity:
        kind = SIMILARITIES[config.similarity]
        model.similarity = construct(kind, config.similarity_args, **offered)
    return model
