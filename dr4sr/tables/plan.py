"""Which cells each table has, and the settings that each cell runs with."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from dr4sr.config.load import changed, for_variant, is_baseline, resolve, with_settings
from dr4sr.config.recipes import flatten
from dr4sr.config.schema import Config, ModelConfig
from dr4sr.errors import UserError

DATASETS = ("toys", "beauty", "sports", "yelp")
_SWEPT = {"k": "regenerator.memories", "gamma": "decoding.gamma"}
# They say which cell is run, or where, and not what it computes.
_UNMARKED = ("seed", "seeds", "device", "jobs", "run", "variants", "models")


class Question(NamedTuple):
    variant: str
    against: str
    text: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    variants: tuple[str, ...]
    datasets: tuple[str, ...] = DATASETS
    models: tuple[str, ...] = ("sasrec",)
    seeds: int = 1
    # Without questions, every variant is compared with `against`.
    against: str = "original"
    questions: tuple[Question, ...] = ()
    preset: str = "paper"
    # Whether each variant gets the search that `run` gives it.
    tuned: bool = False


TABLES = {
    "table3": Table(
        "Table 3: accuracy on original and regenerated data",
        ("original", "dr4sr", "dr4sr+"),
        models=(
            "popularity",
            "rules",
            "inf-ae",
            "melt",
            "sasrec",
            "gce-gnn",
            "cl4srec",
            "gru4rec",
            "fmlp",
        ),
    ),
    "table4": Table(
        "Table 4: ablations of DR4SR+",
        ("dr4sr+", "no-diversity", "patterns-only", "end-to-end"),
        against="dr4sr+",
    ),
    "sweeps": Table(
        "Sweeps of K and γ",
        (
            "dr4sr",
            *(f"dr4sr@k={k}" for k in (1, 3, 5, 7, 9)),
            *(f"dr4sr@gamma={gamma}" for gamma in (0, 0.25, 0.5, 0.75, 1)),
        ),
        datasets=("toys",),
        against="dr4sr",
    ),
    "augmentations": Table(
        "Augmentations, under one model and equal tuning",
        (
            "original",
            "crop",
            "reorder",
            "substitute",
            "insert",
            "reppad",
            "genpas",
            "rsir",
            "dr4sr",
            "taught",
        ),
        datasets=("toys", "beauty"),
        preset="default",
        tuned=True,
    ),
    "controls": Table(
        "Controls",
        ("original", "dr4sr", "dr4sr+", "duplicated", "mined", "random", "fixed-weights"),
        datasets=("toys",),
        seeds=3,
        questions=(
            Question(
                "dr4sr", "duplicated", "Does regeneration beat training as long on the original?"
            ),
            Question("dr4sr", "mined", "Does it beat mining alone?"),
            Question("dr4sr", "random", "Does it beat random subsequences?"),
            Question("dr4sr+", "fixed-weights", "Does the bi-level step beat fixed weights?"),
        ),
    ),
}


class Line(NamedTuple):
    """A line of a table. `preset` is the preset's name, then any changed settings in brackets."""

    dataset: str
    model: str
    preset: str
    variant: str


class Cell(NamedTuple):
    line: Line
    seed: int

    def __str__(self) -> str:
        return f"{self.line.dataset}, {self.line.model} on {self.line.variant}, seed {self.seed}"


def lines_of(table: Table, configs: Mapping[str, Config]) -> list[Line]:
    """`configs` has each dataset's settings."""
    lines = []
    for dataset, config in configs.items():
        plain = resolve({"preset": config.preset}, dataset)
        changes = {variant: _changes(config, plain, variant) for variant in table.variants}
        if table.tuned and config.run.dropouts:
            searched = f"run.dropouts={','.join(map(str, config.run.dropouts))}"
            changes = {variant: [*own, searched] for variant, own in changes.items()}
        for model in table.models:
            own = replace(config, model=replace(config.model, name=model))
            variants = [
                name
                for name in table.variants
                if name.partition("@")[0] == "original" or not is_baseline(own)
            ]
            marks = {name: changes[name] + _own_code(own.model) for name in variants}
            lines += [
                Line(dataset, model, _marked(config.preset, marks[name]), name) for name in variants
            ]
    return lines


def configure_cell(config: Config, cell: Cell) -> tuple[Config, str]:
    """The cell's settings, and the name of its variant in them."""
    config, name = _at_point(config, cell.line.variant)
    model = replace(config.model, name=cell.line.model)
    return replace(config, model=model, seed=cell.seed), name


def _at_point(config: Config, variant: str) -> tuple[Config, str]:
    """`dr4sr@k=3` is the variant `dr4sr` with one setting changed."""
    name, *points = variant.split("@")
    for point in points:
        key, equals, value = point.partition("=")
        if not equals:
            raise UserError(f"A point of a sweep is written like dr4sr@k=3, not {variant!r}.")
        if key.split(".")[0] == "data":
            raise UserError(f"A table's cells share their data. Give {point} with --set.")
        setting = {_SWEPT.get(key, key): value}
        config = changed(config, setting)
        if name in config.variants:  # Or the model's own value, or the variant's, would win.
            config = with_settings(config, name, setting)
    return config, name


def _marked(preset: str, changes: list[str]) -> str:
    return f"{preset}[{' '.join(changes)}]" if changes else preset


def _own_code(model: ModelConfig) -> list[str]:
    """A user's model may be edited under the same name, and its old rows must not stand for it."""
    if model.name in TABLES["table3"].models:
        return []
    from dr4sr.models.registry import model_identity

    digest = model_identity(model).get("code")
    return [f"code={digest}"] if digest else []


def _changes(config: Config, preset: Config, variant: str) -> list[str]:
    ours, plain = _settings(config, variant), _settings(preset, variant)
    return [
        f"{key}={json.dumps(ours.get(key), separators=(',', ':')).strip(chr(34))}"
        for key in sorted(ours | plain)
        if ours.get(key) != plain.get(key) and key != "model.name"
    ]


def _settings(config: Config, variant: str) -> dict[str, Any]:
    config, name = _at_point(config, variant)
    own = {}
    if name in config.variants:
        config, definition = for_variant(config, name)
        own = {"shares": definition.shares, "personalizer": definition.personalizer}
    sections = {key: value for key, value in asdict(config).items() if key not in _UNMARKED}
    return {
        path: value
        for path, value in flatten(sections | {"variants": {name: own}}).items()
        if value != {}
    }
