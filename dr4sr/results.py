"""What the commands return, and print with `--json`. All are plain dicts."""

from typing import Any, Literal, NotRequired, TypedDict

# By name, such as `ndcg@10`.
Metrics = dict[str, float]


class Scores(TypedDict):
    validation: Metrics
    test: Metrics
    # With several seeds, the standard deviation over them on each split.
    deviation: NotRequired[dict[str, Metrics]]


class Comparison(TypedDict):
    against: str
    metric: str
    seeds: int
    provisional: bool
    verdict: Literal["helped", "hurt", "cannot tell", "not converged"]
    mean: float
    low: float
    high: float


class InspectResult(TypedDict):
    name: str
    users: int
    items: int
    interactions: int
    read: dict[str, int]
    columns: dict[str, str]
    time_format: str | None
    ties: int
    repeats: int
    event_types: dict[str, int]
    left_out: dict[str, int]
    split: dict[str, Any] | None
    notes: list[str]
    sequences: NotRequired[dict[str, list[str]]]


class MineResult(TypedDict):
    patterns: int
    by_length: dict[str, int]
    pairs: int
    path: str


class PretrainResult(TypedDict):
    loss: float
    memory_shares: list[float]
    path: str


class Regeneration(TypedDict):
    generated: int
    mean_length: float
    distinct_share: float
    distinct_share_of_one_memory: float


class RegenerateResult(TypedDict):
    variant: str
    sequences: int
    # Where the regenerator wrote some of them.
    generated: NotRequired[int]
    mean_length: NotRequired[float]
    distinct_share: NotRequired[float]
    distinct_share_of_one_memory: NotRequired[float]
    path: str


class Recorded(TypedDict):
    run: str
    record: int
    blends: NotRequired[dict[str, dict[str, Any]]]
    diversity: NotRequired[dict[str, dict[str, Any]]]


class TrainResult(Scores, Recorded):
    variant: str
    split: dict[str, Any]
    served: bool


class Verdict(Recorded):
    summary: str
    split: dict[str, Any]
    variants: dict[str, Scores]
    baselines: dict[str, Scores]
    slices: dict[str, dict[str, Metrics]]
    comparisons: dict[str, Comparison]
    against_original: NotRequired[dict[str, Comparison]]
    chosen: str
    refitted: bool
    seeds: int


class RunResult(Verdict):
    regeneration: NotRequired[Regeneration]
    regenerated: NotRequired[str]
    report: str


class TuneResult(Verdict):
    # For each variant: its best `settings`, their `validation` score, and all its `trials`.
    tuned: dict[str, dict[str, Any]]
    recipe: str


class EvaluateResult(TypedDict):
    test: Metrics
    models: dict[str, Metrics]
    comparisons: dict[str, Comparison]
    targets: int
    notes: list[str]


class PromoteResult(Recorded):
    model: str
    variant: str


class ReportResult(TypedDict):
    report: str


class ExportResult(TypedDict):
    layout: str
    dataset: str
    variant: str
    seed: int
    stage: str
    refitted: bool
    mask_history: bool
    # These describe a training set, so a model's export has none.
    personalized: NotRequired[bool]
    draws: NotRequired[int]
    percent_encoded: NotRequired[bool]
    unit: NotRequired[str]
    train: NotRequired[int]
    by_source: NotRequired[dict[str, int]]
    validation: NotRequired[int]
    test: NotRequired[int]
    files: list[str]
    path: str
    notes: list[str]


class SimilarResult(TypedDict):
    items: list[str]
    scores: list[float]
    names: NotRequired[list[str]]
    variant: str


class SimulateResult(TypedDict):
    agents: dict[str, dict[str, dict[str, Any]]]
    seeds: int
    run: str


class ReproduceResult(TypedDict):
    title: str
    preset: str
    against: str
    lines: list[dict[str, Any]]
    comparisons: list[dict[str, Any]]
    rows: str
    files: list[str]
