"""What some trained models show: their metrics, their differences and the kinds of target."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from dr4sr.config.schema import Config
from dr4sr.data.dataset import Dataset
from dr4sr.data.log import Marks
from dr4sr.evaluation.metrics import per_user
from dr4sr.experiment.comparison import Seeds, by_user, choose, compare, described
from dr4sr.experiment.intervals import Interval, Scores, paired_interval
from dr4sr.runs.store import Artifact

SPLITS = ("validation", "test")


@dataclass
class Evidence:
    """Each model's stages by seed. A baseline has one."""

    dataset: Dataset
    config: Config
    variants: Mapping[str, Seeds]
    baselines: Mapping[str, Seeds] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.metric = self.config.evaluation.decide_by

    def target_scores(self, seeds: Seeds, split: str, metric: str) -> Scores:
        """[seeds, targets]."""
        return np.stack([per_user(seeds[seed].ranks(split), metric) for seed in sorted(seeds)])

    def scores(
        self, seeds: Seeds, split: str = "test", targets: Marks | slice = slice(None)
    ) -> Scores:
        """[seeds, users], of the metric that decides."""
        users = getattr(self.dataset, split).users[targets]
        return by_user(self.target_scores(seeds, split, self.metric)[:, targets], users)

    def metrics(self, seeds: Seeds) -> dict[str, Any]:
        """The means on each split and, with several seeds, the standard `deviation` over them."""
        by_seed = {split: self._by_seed(seeds, split) for split in SPLITS}
        found: dict[str, Any] = {
            s: {m: float(x.mean()) for m, x in by_seed[s].items()} for s in SPLITS
        }
        if len(seeds) > 1:
            found["deviation"] = {
                s: {m: float(x.std(ddof=1)) for m, x in by_seed[s].items()} for s in SPLITS
            }
        return found

    def _by_seed(
        self, seeds: Seeds, split: str, targets: Marks | slice = slice(None)
    ) -> dict[str, Scores]:
        ranks = [stage.ranks(split)[targets] for stage in seeds.values()]
        names = self.config.evaluation.reported
        return {name: np.array([per_user(own, name).mean() for own in ranks]) for name in names}

    def difference(
        self,
        ours: Seeds,
        theirs: Seeds,
        comparisons: float = 1,
        targets: Marks | slice = slice(None),
    ) -> Interval:
        """On test. Where the numbers of seeds differ, each side is its mean over them."""
        first, second = (self.scores(side, "test", targets) for side in (ours, theirs))
        if len(first) != len(second):
            first, second = first.mean(0, keepdims=True), second.mean(0, keepdims=True)
        return paired_interval(first, second, comparisons)

    def is_control(self, name: str) -> bool:
        return name in self.config.variants and self.config.variants[name].control

    @cached_property
    def teacher(self) -> Artifact | None:
        """The stage of the teacher behind the baselines or the variants, if there is one."""
        for seeds in (*self.baselines.values(), *self.variants.values()):
            stage = seeds[min(seeds)]
            if roles := sorted({"labels", "written"} & stage.inputs.keys()):
                stage = stage.input(roles[0])
            if "teacher" in stage.inputs:
                return stage.input("teacher")
        return None

    @cached_property
    def learned(self) -> dict[str, Seeds]:
        """The baselines that are no simple rule, so that losing to them is no fault."""
        return {n: s for n, s in self.baselines.items() if "teacher" in s[min(s)].inputs}

    @cached_property
    def reference(self) -> str:
        names = (self.config.run.reference, "original", *self.variants)
        return next(name for name in names if name in self.variants)

    @cached_property
    def chosen(self) -> str:
        """On validation, among the variants that have all the original's seeds."""
        if "original" not in self.variants:
            return self.reference
        count = len(self.variants["original"])
        rivals = {
            n: self.scores(s, "validation") for n, s in self.variants.items() if len(s) == count
        }
        return choose(rivals, "original", len(self.variants) - 1)

    @cached_property
    def subject(self) -> str:
        """The variant that the verdict is about. Test figures have no say in which it is."""

        def standing(name: str) -> tuple[float, ...]:
            seeds = self.variants[name]
            rival = name != self.reference, name != "original", len(seeds), name == self.chosen
            return *rival, not self.is_control(name), float(self.scores(seeds, "validation").mean())

        return max(self.variants, key=standing)

    @cached_property
    def unbeaten(self) -> dict[str, Interval]:
        """The chosen model's lead over each simple baseline that it does not beat, least first."""
        leads = {
            n: self.difference(self.variants[self.chosen], s)
            for n, s in self.baselines.items()
            if n not in self.learned
        }
        return {
            n: leads[n]
            for n in sorted(leads, key=lambda n: leads[n].mean)
            if leads[n].verdict != "helped"
        }

    def unconverged(self, *names: str) -> list[str]:
        """Those of these variants that have a training which its cap ended while it improved."""
        stages = ((name, stage) for name in names for stage in self.variants[name].values())
        return list(
            dict.fromkeys(
                name for name, stage in stages if not stage.summary.get("converged", True)
            )
        )

    @cached_property
    def comparisons(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Test differences from the reference and, where that is another, from the original."""
        scores, found = {name: self.scores(seeds) for name, seeds in self.variants.items()}, {}
        for base in filter(self.variants.__contains__, dict.fromkeys([self.reference, "original"])):
            found[base] = {
                name: {"against": base}
                | described(interval, self.metric, min(len(scores[name]), len(scores[base])))
                | ({"verdict": "not converged"} if self.unconverged(name, base) else {})
                for name, interval in compare(scores, base, self.subject).items()
            }
        return found

    @cached_property
    def target_kinds(self) -> dict[str, Marks]:
        """Test targets that are in their history, that training never saw, and the rest."""
        test, seen = self.dataset.test, self.dataset.train.items
        repeat = (
            test.histories.keep(test.histories.items == test.targets[test.histories.owners]).lengths
            > 0
        )
        known = np.bincount(seen, minlength=test.targets.max() + 1)[test.targets] > 0
        return {"new": ~repeat & known, "repeat": repeat, "unseen": ~repeat & ~known}

    @cached_property
    def slices(self) -> dict[str, dict[str, dict[str, float]]]:
        """For each kind of target that occurs, each variant's and baseline's test metrics."""
        return {
            kind: {
                name: {m: float(x.mean()) for m, x in self._by_seed(seeds, "test", targets).items()}
                for name, seeds in {**self.variants, **self.baselines}.items()
                if targets.any()
            }
            for kind, targets in self.target_kinds.items()
        }

    @property
    def split(self) -> dict[str, Any]:
        dataset = self.dataset
        counts = {split: len(getattr(dataset, split).targets) for split in SPLITS}
        kinds = {kind: int(targets.sum()) for kind, targets in self.target_kinds.items()}
        facts = {"kind": dataset.split, "train": len(dataset.train.items), **counts}
        return facts | {"test_users": len(np.unique(dataset.test.users)), "test_slices": kinds}
