"""A run's folder as its readers see it. Every path in it is relative, so it can be moved."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dr4sr.config.load import for_variant, import_path, source_settings
from dr4sr.config.schema import Config
from dr4sr.data.dataset import Dataset
from dr4sr.data.stored import open_dataset
from dr4sr.errors import UserError, unknown
from dr4sr.runs.records import Record, RunFolder
from dr4sr.runs.store import Artifact

if TYPE_CHECKING:
    from dr4sr.models.baselines.baseline import Baseline
    from dr4sr.models.model import Model


@dataclass(frozen=True)
class StoredModel:
    """One trained model, with the record that names it and the data that it was trained on."""

    record: Record
    variant: str
    seed: int
    stage: Artifact
    dataset: Dataset
    # The user's own model, if the caller named it again.
    named: str | None = None
    before_refit: tuple[Artifact, Dataset] | None = None

    @cached_property
    def config(self) -> Config:
        return replace(for_variant(self.record.settings, self.variant)[0], seed=self.seed)

    @property
    def is_trained(self) -> bool:
        """False for a training set that `regenerate` wrote."""
        return "model" in self.stage.depends

    @property
    def code(self) -> str | None:
        """What may be imported: the caller's model, or an installed entry point."""
        return self.named or (None if ":" in self.config.model.name else self.config.model.name)

    def load(self) -> Model | Baseline:
        from dr4sr.recommender.loading import load_model

        return load_model(self.stage, self.dataset, self.code, self.before_refit)


class StoredRun(RunFolder):
    """Reads the run's folder at `path`. `model` names your own encoder again.

    `scorer(variant, seed)` loads a trained model, and `blend(variant, seed)` its blend with rules.
    """

    def __init__(
        self,
        path: str | Path,
        model: str | type | None = None,
        at: tuple[Record, str] | None = None,
        source: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(path)
        self.record, self.variant = at or self.served()
        self._named = import_path(model)
        # The user's own sources, if the caller named them again, as settings.
        self.sources = source_settings(source)
        if model:
            from dr4sr.models.plugins import forget_files

            forget_files()

    @cached_property
    def dataset(self) -> Dataset:
        stage = self.store.open(self.record.dataset)
        return open_dataset(stage.path, stage.summary)

    def related(self) -> Iterator[Record]:
        """This record and the others on its split: those of its model first, then the latest."""
        yield self.record
        others = [r for r in reversed(self.records()) if r.dataset == self.record.dataset]
        yield from sorted(others, key=lambda r: r.model_name != self.record.model_name)

    def model(self, variant: str | None = None, seed: int | None = None) -> StoredModel:
        """By default the served variant, at its first seed."""
        name = (variant or self.variant).lower()
        first = next((record for record in self.related() if name in record.trained), None)
        if first is None:
            raise unknown(
                "variant of this run:", name, {n for r in self.related() for n in r.trained}
            )
        seed, seeds = min(first.trained[name]) if seed is None else seed, set()
        for record in filter(first.comparable, self.related()):
            seeds |= set(record.trained.get(name, ()))
            if seed in seeds:
                stage = self.store.open(record.trained[name][seed])
                return StoredModel(record, name, seed, stage, self.dataset, self._named)
        raise UserError(
            f"This run has no seed {seed}. It has {', '.join(map(str, sorted(seeds)))}."
        )

    def refitted(self, model: StoredModel) -> StoredModel | None:
        """The same model trained again on all the data, if it was."""
        for record in self.related():
            same = record.trained.get(model.variant, {}).get(model.seed) == model.stage.key
            if same and (key := record.refitted.get(model.variant, {}).get(model.seed)):
                stage, before = self.store.open(key), (model.stage, model.dataset)
                return replace(
                    model, stage=stage, dataset=self.dataset.unsplit(), before_refit=before
                )
        return None

    def blended(self, model: StoredModel) -> StoredModel | None:
        """The same model mixed with sequential rules, if it was."""
        for stage in self.store.search("b*"):
            if stage.name == "baseline" and stage.inputs.get("base") == model.stage.key:
                return replace(model, stage=self.store.open(stage.key))
        return None

    def select(
        self,
        variant: str | None,
        seed: int | None,
        refitted: bool | None = False,
        blend: str | None = None,
    ) -> StoredModel:
        """The model that the options of `recommend` name. None leaves `refitted` to the run."""
        model = self.model(variant, seed)
        if (blend := (blend or "off").lower()) not in ("off", "rules"):
            raise unknown("blend", blend, ("off", "rules"))
        if refitted is None:
            refitted = self.record.serves_refitted and blend == "off" and bool(self.refitted(model))
        if (found := self.refitted(model) if refitted else model) is None:
            raise UserError(
                f"{self.path} has no refitted {model.variant}. "
                f"`dr4sr export --refit --variant {model.variant}` trains one."
            )
        if (found := found if blend == "off" else self.blended(found)) is None:
            raise UserError("This run has no blend of that model. Train it with --blend rules.")
        return found

    def scorer(self, variant: str | None = None, seed: int | None = None) -> Model | Baseline:
        """A trained model: by default the served variant, at its first seed."""
        return self.model(variant, seed).load()

    def blend(self, variant: str | None = None, seed: int | None = None) -> Model | Baseline:
        """The same, mixed with sequential rules."""
        return self.select(variant, seed, blend="rules").load()
