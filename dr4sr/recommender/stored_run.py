"""A run's folder as its readers see it. Every path in it is relative, so it can be moved."""

from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dr4sr.artifacts.files import damaged, read_json, read_table
from dr4sr.artifacts.store import Artifact, Store
from dr4sr.config.load import for_variant
from dr4sr.config.own_models import name_of
from dr4sr.config.schema import Config
from dr4sr.data.dataset import Dataset
from dr4sr.data.examples import Floats
from dr4sr.data.sequences import Ints
from dr4sr.data.stored import open_dataset
from dr4sr.errors import UserError, unknown
from dr4sr.recommender.stored_settings import stored_config

if TYPE_CHECKING:
    from dr4sr.evaluation.scorer import Scorer

RECORD = "run.json"
TARGETS = "targets.parquet"


def stored_ranks(artifact: Artifact, split: str) -> Ints:
    """The rank of each `validation` or `test` target under a trained model."""
    return np.array(read_table(artifact.path / f"{split}.parquet")["rank"], np.int64)


def read_record(path: Path) -> dict[str, Any]:
    record = read_json(path)
    for name, kind in {"config": dict, "dataset": str, "trained": dict, "chosen": str}.items():
        if not isinstance(record.get(name), kind):
            raise damaged(path, f"it has no {name}")
    for seeds in record["trained"].values():
        stages = seeds.items() if isinstance(seeds, dict) else ()
        if not stages or not all(seed.isdecimal() and isinstance(key, str) for seed, key in stages):
            raise damaged(path, "a variant has no stage")
    return record


def stored_targets(artifact: Artifact) -> Floats:
    """The weight that each item has as a target, in one epoch of a model's training set."""
    return np.array(read_table(artifact.path / TARGETS)["weight"])


class StoredRun:
    """`record` holds the `config`, the key of the `dataset` stage, and the `trained` stages.

    All of those have the same seeds. Valid stages of earlier commands may be under `others`.
    The only code that it imports is an installed entry point's, or the `model` given here.
    """

    def __init__(self, path: str | Path, model: str | type | None = None) -> None:
        self.path, self._model = Path(path).expanduser(), name_of(model) if model else None
        if not (self.path / RECORD).is_file():
            raise UserError(
                f"{self.path} is not a run's folder: it has no {RECORD}. "
                "`dr4sr run` and `dr4sr train` make one, at --out."
            )
        self.record = read_record(self.path / RECORD)
        self.store = Store(self.path)
        if model:
            from dr4sr.models.plugins import forget_files

            forget_files()

    @cached_property
    def config(self) -> Config:
        return stored_config(self.record["config"], self._model)

    @cached_property
    def dataset(self) -> Dataset:
        artifact = self.store.open(self.record["dataset"])
        return open_dataset(artifact.path, artifact.summary)

    @property
    def chosen(self) -> str:
        return self.record["chosen"]

    def trained(self, variant: str | None = None) -> dict[int, Artifact]:
        """By seed, the training stages of a variant: by default, of the chosen one."""
        name = (variant or self.chosen).lower()
        stages = self.record.get("others", {}) | self.record["trained"]
        if name not in stages:
            raise unknown("variant of this run:", name, stages)
        keys = stages[name]
        return {int(seed): self.store.open(key) for seed, key in keys.items()}

    def refitted(self, variant: str | None = None) -> "StoredRun":
        """This run as `export --refit` trained it again: on all the data, with no figures."""
        name = (variant or self.chosen).lower()
        if name not in self.record.get("refitted", {}):
            raise UserError(
                f"{self.path} has no refitted {name}. `dr4sr export --refit --variant {name}` "
                "trains one."
            )
        run = copy(self)
        run.record = self.record | {
            "trained": self.record["refitted"],
            "chosen": name,
            "others": {},
        }
        run.dataset = self.dataset.unsplit()
        return run

    def scorer(self, variant: str | None = None, seed: int | None = None) -> "Scorer":
        """A trained network or baseline: by default, the chosen variant's at its first seed."""
        from dr4sr.recommender.edited_code import load_unchanged

        stage = self.stage(variant, seed)
        config, _ = for_variant(self.config, variant or self.chosen)
        return load_unchanged(stage, config, self.dataset)

    def stage(self, variant: str | None = None, seed: int | None = None) -> Artifact:
        stages = self.trained(variant)
        seed = min(stages) if seed is None else seed
        others = self.record.get("others", {}).get((variant or self.chosen).lower(), {})
        stages |= {int(number): self.store.open(key) for number, key in others.items()}
        if seed not in stages:
            raise UserError(f"This run has no seed {seed}. It has {', '.join(map(str, stages))}.")
        return stages[seed]

    def blended(self, variant: str | None = None) -> dict[int, Artifact]:
        """By seed, the stages in which `--blend rules` mixed a variant's models. May be empty."""
        trained = {stage.key: seed for seed, stage in self.trained(variant).items()}
        row = self.record.get("blends", {}).get((variant or self.chosen).lower(), {})
        stages = map(self.store.open, row.get("stages", {}).values())
        by_network = {stage.depends["network"]: stage for stage in stages}
        return {seed: by_network[key] for key, seed in trained.items() if key in by_network}

    def blend(self, variant: str | None = None, seed: int | None = None) -> "Scorer":
        """`scorer`, mixed with sequential rules."""
        from dr4sr.recommender.weights import load_blend

        stages = self.blended(variant)
        seed = min(stages, default=0) if seed is None else seed
        if seed not in stages:
            raise UserError("This run has no blend of that model. Train it with --blend rules.")
        return load_blend(stages[seed], self.scorer(variant, seed))
