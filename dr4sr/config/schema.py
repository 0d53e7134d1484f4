"""Every setting, by section. The presets override these defaults."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from dr4sr.config.bounds import Bounds, Count, Name, NonNegative, Positive, Rate, Share
from dr4sr.config.data import DataConfig
from dr4sr.config.diversity import DiversifyConfig, RerankConfig, SetLossConfig, SimulateConfig
from dr4sr.config.schedule import Schedule
from dr4sr.config.teacher import LabelConfig, TeacherConfig
from dr4sr.config.typed import Section

MAX_ALPHA = 10
Length = Annotated[int, Bounds(2, 2048)]
AttentionInit = Literal["normal", "xavier"]


@dataclass(frozen=True)
class MiningConfig(Section):
    # A pattern's first and last items lie within `alpha` consecutive positions.
    alpha: Annotated[int, Bounds(2, MAX_ALPHA, "the cost of mining doubles with each step")] = 5
    # A pattern is kept when at least `beta` sequences hold it.
    beta: Count = 2


@dataclass(frozen=True)
class PairingConfig(Section):
    patterns_per_sequence: Count = 10
    # The regenerator reads at most this many items of a history at a time.
    max_length: Length = 50
    long_histories: Literal["last", "windows"] = "windows"


@dataclass(frozen=True)
class RegeneratorConfig(Section):
    # K. With one memory there is no diversity promoter.
    memories: Annotated[int, Bounds(1, 64)] = 5
    width: Count = 64
    layers: Count = 2
    heads: Count = 2
    hidden: Count = 256
    dropout: Rate = 0.5
    attention_init: AttentionInit = "normal"
    entropy_weight: NonNegative = 1.0
    # Rewards an even use of the memories over a batch. Without it, one memory takes every pattern.
    balance_weight: NonNegative = 1.0
    temperature_decay: Share = 0.995
    min_temperature: Positive = 0.1


@dataclass(frozen=True)
class DecodingConfig(Section):
    # The chance that a step after the second may choose any item: 0 restricted, 1 generalized.
    gamma: Share = 1.0
    max_length: Length = 25


@dataclass(frozen=True)
class ModelConfig(Section):
    name: str = "sasrec"
    width: Count = 64
    max_length: Length = 50
    # Train on a long history's last items alone, or on all of it in windows.
    long_histories: Literal["last", "windows"] = "windows"
    # How attention's query, key and value matrices start: N(0, 0.02), or as torch's own do.
    attention_init: AttentionInit = "normal"
    # The arguments of the model's constructor.
    args: dict[str, Any] = field(default_factory=dict)
    # How a sequence model's query scores an item, and that similarity's arguments. Unset is `dot`.
    similarity: Literal["dot", "distance", "lrml", "transcf"] | None = None
    similarity_args: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class LossConfig(Section):
    name: Name = "sampled-softmax"
    # The negatives that a batch shares under `sampled-softmax`.
    samples: Count = 1024
    # `hinge` sets a target against the best scored of `draws` negatives.
    margin: NonNegative = 0.25
    draws: Annotated[int, Bounds(1, 1000)] = 10
    # Weight each hinge by the log of the target's rank, as those draws estimate it.
    rank_weighting: bool = False
    negatives: Literal["uniform", "popularity", "two-stage"] = "uniform"
    # Whether the binary loss draws its uniform negative from outside the sequence.
    exclude_seen: bool = True
    # An item's chance of being drawn by popularity grows with its count to this power.
    # Unset, it is 0 under `two-stage` and otherwise 1.
    popularity_power: Annotated[float, Bounds(0, 4)] | None = None
    # The items that `two-stage` draws for a batch.
    candidates: Annotated[int, Bounds(1, 100_000)] = 2000
    # The cap on a candidate's weight in the second stage. The paper has none.
    max_weight: Annotated[float, Bounds(1)] | None = 3.5
    # Global orthogonal regularisation. Unset, it is 0.01 under `two-stage` and otherwise 0.
    orthogonality: NonNegative | None = None


@dataclass(frozen=True)
class EmbeddingConfig(Section):
    """The SASRec whose item embeddings the regenerator starts from."""

    args: dict[str, Any] = field(default_factory=dict)
    # Train it on the mined patterns as well as the original data.
    patterns: bool = False
    loss: LossConfig = LossConfig()
    training: Schedule = Schedule()


@dataclass(frozen=True)
class PersonalizerConfig(Section):
    temperature: Positive = 1.0
    # Examples from these sources keep their full weight.
    exempt: tuple[str, ...] = ()
    warmup_rounds: Annotated[int, Bounds(0)] = 10
    # Inner steps per outer step.
    interval: Count = 30
    # The sequences that each of an outer step's two losses is estimated from.
    batch_size: Count = 256
    # J and η of the Neumann series for the inverse Hessian.
    neumann_terms: Annotated[int, Bounds(0)] = 3
    neumann_step: Positive = 1e-3
    # Scale each hypergradient to length 1.
    normalise: bool = False
    learning_rate: Positive = 1e-3
    momentum: Rate = 0.9
    weight_decay: NonNegative = 1e-3
    clip_norm: Positive = 10.0


@dataclass(frozen=True)
class Variant(Section):
    """A training set, and how it is weighted."""

    # Each source's share: passes per epoch for sequences, or a part of the weight for targets.
    shares: dict[str, NonNegative] = field(default_factory=dict)
    personalizer: Literal["off", "bilevel", "fixed", "end-to-end"] = "off"
    # Settings that differ for this variant, as in `--set`.
    settings: dict[str, Any] = field(default_factory=dict)
    # The variant that stands for it where only plain sequences can be written.
    as_sequences: Name = ""
    # The search for a dropout starts at the value that is nearest to this.
    first_dropout: Share = 1.0
    # A control is compared with the others, and is never the subject of the verdict.
    control: bool = False
    # A sentence for the report.
    description: str = ""

    @property
    def used_shares(self) -> dict[str, float]:
        return {source: share for source, share in self.shares.items() if share}

    @property
    def is_original(self) -> bool:
        return self.used_shares == {"original": 1} and self.personalizer == "off"


ORIGINAL = Variant({"original": 1.0})


@dataclass(frozen=True)
class RunConfig(Section):
    variants: tuple[Name, ...] = ("original", "dr4sr", "dr4sr+")
    # The variant that the others are judged against.
    reference: Name = "original"
    # Also score the models mixed with sequential rules, in rows that are never chosen.
    blend: Literal["off", "rules"] = "off"
    # The models that every run is set against.
    baselines: tuple[Name, ...] = ("popularity", "recent", "rules", "teacher")
    # Tried for each variant on validation, beside the model's default.
    dropouts: tuple[Rate, ...] = (0.5, 0.3, 0.1)
    # Unless `seeds` is set, seeds are added until the verdict is settled or there are this many.
    max_seeds: Annotated[int, Bounds(1, 1000)] = 8
    # End by training the chosen variant on all the data. Unset, a named benchmark does not.
    refit: bool | None = None


@dataclass(frozen=True)
class EvaluationConfig(Section):
    metrics: tuple[Name, ...] = ("recall@10", "recall@20", "ndcg@10", "ndcg@20")
    # It stops the training, and makes every choice and verdict.
    decide_by: Name = "ndcg@20"

    @property
    def reported(self) -> list[str]:
        return list(dict.fromkeys([*self.metrics, self.decide_by]))


@dataclass(frozen=True)
class Config(Section):
    preset: str = "default"
    seed: Annotated[int, Bounds(0, 2**31)] = 0
    seeds: Annotated[int, Bounds(1, 1000)] | None = None
    device: str = "auto"
    # Unset, the command line uses the cores that the memory allows, and Python uses one.
    jobs: Annotated[int, Bounds(1, 256)] | None = None
    data: DataConfig = DataConfig()
    mining: MiningConfig = MiningConfig()
    pairing: PairingConfig = PairingConfig()
    embedding: EmbeddingConfig = field(default_factory=EmbeddingConfig)
    regenerator: RegeneratorConfig = RegeneratorConfig()
    pretraining: Schedule = Schedule()
    decoding: DecodingConfig = DecodingConfig()
    teacher: TeacherConfig = TeacherConfig()
    labelling: LabelConfig = LabelConfig()
    model: ModelConfig = field(default_factory=ModelConfig)
    loss: LossConfig = LossConfig()
    dsl: SetLossConfig = SetLossConfig()
    training: Schedule = Schedule()
    personalizer: PersonalizerConfig = PersonalizerConfig()
    diversify: DiversifyConfig = DiversifyConfig()
    rerank: RerankConfig = RerankConfig()
    simulate: SimulateConfig = SimulateConfig()
    # The arguments of each source's constructor. One of your own also has `from`.
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Settings that differ for a model, by its name. `for_variant` applies them.
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    variants: dict[str, Variant] = field(default_factory=dict)
    evaluation: EvaluationConfig = EvaluationConfig()
    run: RunConfig = RunConfig()

    @property
    def seed_range(self) -> range:
        return range(self.seed, self.seed + (self.seeds or 1))
