"""A stored run, with the facts that several sections of its report share."""

from collections.abc import Iterable
from functools import cached_property

from dr4sr.config.load import for_model
from dr4sr.config.schema import Config
from dr4sr.evaluation.metrics import label
from dr4sr.experiment.comparison import Seeds
from dr4sr.experiment.evidence import Evidence
from dr4sr.recommender.stored_run import StoredModel, StoredRun
from dr4sr.runs.store import Artifact


class Study(StoredRun):
    @property
    def config(self) -> Config:
        return self.record.settings

    @property
    def metric(self) -> str:
        return label(self.evidence.metric)

    @cached_property
    def models(self) -> dict[str, dict[int, StoredModel]]:
        """The served record's variants, and those that `train` added for its model and seeds."""
        own, seeds = self.record, self.record.trained[self.variant].keys()
        records = dict.fromkeys(own.trained, own)
        for record in reversed(self.records()):
            later = record.number > own.number or own.command == "train"
            if later and record.command == "train" and record.comparable(own):
                name = record.chosen
                records |= (
                    {name: record}
                    if name not in records and record.trained[name].keys() == seeds
                    else {}
                )
        return {
            name: {
                seed: StoredModel(record, name, seed, self.store.open(key), self.dataset)
                for seed, key in record.trained[name].items()
            }
            for name, record in records.items()
        }

    @cached_property
    def variants(self) -> dict[str, Seeds]:
        return {n: {seed: m.stage for seed, m in seeds.items()} for n, seeds in self.models.items()}

    @cached_property
    def evidence(self) -> Evidence:
        baselines = {
            name: {seed: self.store.open(key) for seed, key in seeds.items()}
            for name, seeds in self.record.fitted.items()
            if name != self.record.model_name
        }
        return Evidence(self.dataset, for_model(self.config), self.variants, baselines)

    @cached_property
    def blends(self) -> dict[str, Seeds]:
        """Rows of the table alone: they take no part in the comparisons."""
        rows: dict[str, Seeds] = {}
        for name, seeds in self.models.items():
            if all(found := [self.blended(model) for model in seeds.values()]):
                rows[f"{name}, blended with rules"] = {b.seed: b.stage for b in found if b}
        return rows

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
