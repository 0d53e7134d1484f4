"""A stored run, with the facts that several sections of its report share."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

from dr4sr.artifacts.files import read_json
from dr4sr.artifacts.store import Artifact
from dr4sr.errors import UserError
from dr4sr.pipeline.comparison import JUDGED_BY, Seeds, compare, mean_metrics
from dr4sr.pipeline.tables.plan import TABLES
from dr4sr.recommender.stored_run import StoredRun

QUESTIONS = TABLES["controls"].questions
CONTROLS = {question.against for question in QUESTIONS}


class Study(StoredRun):
    @cached_property
    def variants(self) -> dict[str, Seeds]:
        return {name: self.trained(name) for name in self.record["trained"]}

    @cached_property
    def blends(self) -> dict[str, Seeds]:
        """Rows of the table alone: they take no part in the comparisons."""
        rows = {name: self.blended(name) for name in self.variants}
        return {
            f"{name}, blended with rules": seeds
            for name, seeds in rows.items()
            if seeds.keys() == self.variants[name].keys()
        }

    @cached_property
    def model_name(self) -> str:
        return self.record["config"]["model"]["name"]

    @cached_property
    def seeds(self) -> int:
        return len(self.trained())

    @cached_property
    def metrics(self) -> dict[str, dict[str, dict[str, float]]]:
        return {name: mean_metrics(seeds) for name, seeds in (self.variants | self.blends).items()}

    @cached_property
    def reference(self) -> str:
        name = self.config.run.reference.lower()
        return name if name in self.variants else next(iter(self.variants))

    @cached_property
    def comparisons(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Test differences from the reference and, where that is another, from the original."""
        bases = [one for one in dict.fromkeys([self.reference, "original"]) if one in self.variants]
        return {base: found for base in bases if (found := compare(self.variants, base, "test"))}

    @cached_property
    def subject(self) -> str:
        """The variant that the verdict is about. Test figures have no say in which it is."""

        def standing(name: str) -> tuple[float, ...]:
            return (
                name != self.reference,
                name != "original",
                name == self.chosen,
                name not in CONTROLS,
                self.metrics[name]["validation"][JUDGED_BY],
            )

        return max(self.variants, key=standing)

    @cached_property
    def manifests(self) -> dict[str, dict[str, Any]]:
        """Every finished stage in the folder, those of earlier commands included."""
        found = {}
        for folder in sorted(self.path.glob("stages/*")):
            # A damaged stage that this run does not use must not cost it its report.
            with suppress(UserError):
                if not folder.suffix:
                    found[folder.name] = read_json(folder / "manifest.json")
        return found

    def lineage(self, keys: Iterable[str]) -> list[str]:
        """These stages and all that they were made from, each after its inputs."""
        found: list[str] = []
        for key in keys:
            manifest = self.manifests[key]
            depends = json.dumps([manifest["stage"]["depends"], manifest["summary"].get("inputs")])
            inputs = [word for word in re.findall(r"[\w-]+", depends) if word in self.manifests]
            found += [*self.lineage(inputs), key]
        return list(dict.fromkeys(found))

    def first_stage(self, variant: str) -> Artifact:
        return self.variants[variant][min(self.variants[variant])]
