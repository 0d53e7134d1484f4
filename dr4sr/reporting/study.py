"""A stored run, with the facts that several sections of its report share."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from dr4sr.config.schema import Config
from dr4sr.evaluation.metrics import JUDGED_BY
from dr4sr.experiment.comparison import Seeds, compare, mean_metrics
from dr4sr.recommender.stored_run import StoredModel, StoredRun
from dr4sr.runs.store import Artifact
from dr4sr.tables.plan import TABLES

QUESTIONS = TABLES["controls"].questions
CONTROLS = {question.against for question in QUESTIONS}


class Study(StoredRun):
    @property
    def config(self) -> Config:
        return self.record.settings

    @property
    def seeds(self) -> int:
        return len(self.record.trained[self.variant])

    @cached_property
    def models(self) -> dict[str, dict[int, StoredModel]]:
        """The served record's variants, and those that `train` added for its model and seeds."""
        own, seeds = self.record, self.record.trained[self.variant].keys()
        added = [r for r in self.records() if r.number > own.number or own.command == "train"]
        records = dict.fromkeys(own.trained, own)
        for record in reversed([r for r in added if r.command == "train" and r.comparable(own)]):
            records |= {
                n: record
                for n, keys in record.trained.items()
                if n not in records and keys.keys() >= seeds
            }
        return {
            name: {
                seed: StoredModel(
                    record, name, seed, self.store.open(record.trained[name][seed]), self.dataset
                )
                for seed in seeds
            }
            for name, record in records.items()
        }

    @cached_property
    def variants(self) -> dict[str, Seeds]:
        return {n: {seed: m.stage for seed, m in seeds.items()} for n, seeds in self.models.items()}

    @cached_property
    def blends(self) -> dict[str, Seeds]:
        """Rows of the table alone: they take no part in the comparisons."""
        rows: dict[str, Seeds] = {}
        for name, seeds in self.models.items():
            if all(found := [self.blended(model) for model in seeds.values()]):
                rows[f"{name}, blended with rules"] = {b.seed: b.stage for b in found if b}
        return rows

    @cached_property
    def metrics(self) -> dict[str, dict[str, dict[str, float]]]:
        return {name: mean_metrics(seeds) for name, seeds in (self.variants | self.blends).items()}

    @cached_property
    def reference(self) -> str:
        names = (self.config.run.reference, "original", *self.variants)
        return next(name for name in names if name in self.variants)

    @cached_property
    def comparisons(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Test differences from the reference and, where that is another, from the original."""
        bases = [
            name for name in dict.fromkeys([self.reference, "original"]) if name in self.variants
        ]
        return {base: found for base in bases if (found := compare(self.variants, base))}

    @cached_property
    def subject(self) -> str:
        """The variant that the verdict is about. Test figures have no say in which it is."""

        def standing(name: str) -> tuple[float, ...]:
            return (
                name != self.reference,
                name != "original",
                name == self.variant,
                name not in CONTROLS,
                self.metrics[name]["validation"][JUDGED_BY],
            )

        return max(self.variants, key=standing)

    def first(self, variant: str) -> StoredModel:
        return self.models[variant][min(self.models[variant])]

    def lineage(self, keys: Iterable[str]) -> dict[str, Artifact]:
        """These stages and the kept ones that they were made from, each after its inputs."""
        found: dict[str, Artifact] = {}
        for key in filter(self.stages.__contains__, keys):
            found |= self.lineage(self.stages[key].inputs.values()) | {key: self.stages[key]}
        return found

    @cached_property
    def stages(self) -> dict[str, Artifact]:
        return {stage.key: stage for stage in self.store.search()}
