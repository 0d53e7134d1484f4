"""The options of the commands. The command line, Python and the docs all take them from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypedDict, get_type_hints


@dataclass(frozen=True)
class Option:
    help: str
    # The setting that it stands for, if any.
    setting: str = ""
    # Its spellings on the command line, where they differ from its name.
    flags: tuple[str, ...] = ()
    positional: bool = False
    python_only: bool = False


Names = str | Sequence[str] | None
Column = str | int | None
Run = Annotated[str | Path, Option("A run's folder.", positional=True)]
ServedVariant = Annotated[str | None, Option("By default, the one that the run serves.")]
ServedSeed = Annotated[int | None, Option("By default, the first.")]
OwnModel = Annotated[str | type | None, Option("Your own encoder again, if the run has one.")]
OwnSources = Annotated[
    Mapping[str, str | Path | type] | None,
    Option("Your own source of sequences, as NAME=FILE.py:CLASS or NAME=LOG."),
]
ListLength = Annotated[int, Option("The length of a list.", flags=("-k", "--k"))]
Settings = Annotated[
    Mapping[str, Any] | None, Option("Any setting, as section.key=value.", flags=("--set",))
]


class Columns(TypedDict, total=False):
    user: Annotated[Column, Option("The user column: its name, or its number.", "data.user")]
    item: Annotated[Column, Option("The item column.", "data.item")]
    time: Annotated[Column, Option("The time column, or `off` for file order.", "data.time")]
    event: Annotated[Column, Option("The event type's column, or `off`.", "data.event")]


class ReadingOptions(Columns, total=False):
    settings: Settings


class RecipeOptions(TypedDict, total=False):
    preset: Annotated[str | None, Option("default, paper or quick.")]
    config: Annotated[str | Path | None, Option("A YAML recipe.")]
    settings: Settings


class LogOptions(RecipeOptions, Columns, total=False):
    pass


class JobOptions(LogOptions, total=False):
    out: Annotated[str | Path | None, Option("The folder to work in. By default under runs/.")]
    seed: Annotated[int | None, Option("The first seed.", "seed")]
    seeds: Annotated[
        int | None, Option("How many seeds. By default `run` adds them as needed.", "seeds")
    ]
    device: Annotated[str | None, Option("auto, cpu, cuda or cuda:N.", "device")]
    jobs: Annotated[int | None, Option("How many stages to build side by side.", "jobs")]
    logger: Annotated[str | Any, Option("csv, tensorboard, mlflow or wandb.")]


class StageOptions(JobOptions, total=False):
    model: Annotated[str | type | None, Option("The target model.", "model.name")]
    source: OwnSources
    loss: Annotated[str | None, Option("Such as binary, softmax or softmax+dsl.", "loss.name")]
    similarity: Annotated[str | None, Option("dot, distance, lrml or transcf.", "model.similarity")]
    negatives: Annotated[str | None, Option("uniform, popularity or two-stage.", "loss.negatives")]
    alpha: Annotated[int | None, Option("The window that a pattern lies within.", "mining.alpha")]
    beta: Annotated[int | None, Option("The sequences that must hold a pattern.", "mining.beta")]
    gamma: Annotated[
        float | None, Option("From 0, restricted, to 1, generalized.", "decoding.gamma")
    ]


class DiversityOptions(TypedDict, total=False):
    diversify: Annotated[Names, Option("A re-ranker, such as dpp, or off.", "diversify.methods")]
    strength: Annotated[
        float | None, Option("From 0, sorting, to 1, diversity.", "rerank.strength")
    ]
    window: Annotated[int | None, Option("Items differ within this many places.", "rerank.window")]
    max_accuracy_loss: Annotated[
        str | float | None,
        Option("Such as 2%. Chooses the strength.", "diversify.max_accuracy_loss"),
    ]


class TrainOptions(StageOptions, DiversityOptions, total=False):
    metrics: Annotated[Names, Option("Such as ndcg@5,mrr@50.", "evaluation.metrics")]
    blend: Annotated[str | None, Option("`rules` also scores a blend with rules.", "run.blend")]
    callbacks: Annotated[Sequence[Any], Option("Lightning callbacks.", python_only=True)]


class RunOptions(TrainOptions, total=False):
    variants: Annotated[Names, Option("The variants, with commas.", "run.variants")]


class ModelOptions(TypedDict, total=False):
    model: OwnModel
    refitted: Annotated[
        bool | None,
        Option(
            "The model that saw all the data, or the evaluated one.",
            flags=("--refitted/--no-refitted",),
        ),
    ]


class LoadOptions(ModelOptions, DiversityOptions, total=False):
    blend: Annotated[str | None, Option("`rules`, for the blend that the run trained.")]
    index: Annotated[bool, Option("Search an approximate index, which needs FAISS.")]
    device: Annotated[str | None, Option("cpu by default, or cuda for an unblended network.")]


class RecommendOptions(LoadOptions, ReadingOptions, total=False):
    pass


# Each option that stands for one setting.
SHORTHANDS: dict[str, str] = {
    name: option.setting
    for name, hint in get_type_hints(RunOptions, include_extras=True).items()
    for option in hint.__metadata__
    if option.setting
}
