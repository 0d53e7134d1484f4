"""A run's folder as its readers see it. Every path in it is relative, so it can be moved."""

from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dr4sr.artifacts.files import read_json, read_table
from dr4sr.artifacts.store import Artifact, Store
from dr4sr.config.load import for_variant
from dr4sr.config.schema import Config
from dr4sr.config.typed import convert
from dr4sr.data.dataset import Dataset
from dr4sr.data.sequences import Ints
from dr4sr.data.stored import open_dataset
from dr4sr.errors import UserError, unknown

if TYPE_CHECKING:
    from dr4sr.evaluation.scorer import Scorer

RECORD = "run.json"


def stored_ranks(artifact: Artifact, split: str) -> Ints:
    """The rank of each `validation` or `test` target under a trained model."""
    return np.array(read_table(artifact.path / f"{split}.parquet")["rank"], np.int64)


class StoredRun:
    """`record` holds the `config`, the key of the `dataset` stage, and the `trained` stages."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        if not (self.path / RECORD).is_file():
            raise UserError(
                f"{self.path} is not a run's folder: it has no {RECORD}. "
                "`dr4sr run` and `dr4sr train` make one, at --out."
            )
        self.record: dict[str, Any] = read_json(self.path / RECORD)
        self.store = Store(self.path)

    @cached_property
    def config(self) -> Config:
        config: Config = convert(self.record["config"], Config, "")
        return config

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
        if name not in self.record["trained"]:
            raise unknown("variant of this run:", name, self.record["trained"])
        keys = self.record["trained"][name]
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
        run.record = self.record | {"trained": self.record["refitted"], "chosen": name}
        run.dataset = self.dataset.unsplit()
        return run

    def scorer(self, variant: str | None = None, seed: int | None = None) -> "Scorer":
        """A trained network or baseline: by default, the chosen variant's at its first seed."""
        from dr4sr.recommender.weights import load_scorer

        stages = self.trained(variant)
        seed = min(stages) if seed is None else seed
        if seed not in stages:
            raise UserError(f"This run has no seed {seed}. It has {', '.join(map(str, stages))}.")
        config, _ = for_variant(self.config, variant or self.chosen)
        return load_scorer(stages[seed], config, self.dataset)
