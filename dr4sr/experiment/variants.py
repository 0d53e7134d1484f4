"""What `train` and `run` do: train variants over seeds, compare them and record the result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dr4sr.config.load import for_model, for_variant, is_baseline
from dr4sr.config.schema import Config
from dr4sr.errors import UserError
from dr4sr.experiment.comparison import choose, compare, mean_metrics
from dr4sr.experiment.diversity import DiversityRow
from dr4sr.experiment.plan import Planner
from dr4sr.experiment.session import Session
from dr4sr.losses.registry import needs_kernel
from dr4sr.models.model import Model
from dr4sr.models.registry import model_class
from dr4sr.runs.records import Record
from dr4sr.stages.dataset import plan_dataset
from dr4sr.stages.stage import Stage

Results = dict[str, Any]


def is_network(config: Config) -> bool:
    return issubclass(model_class(config.model.name), Model)


def train_variant(session: Session, name: str | None) -> tuple[Record, Results]:
    name = (name or ("original" if is_baseline(session.config) else "dr4sr")).lower()
    experiment = _Experiment(session, [name])
    results = {**mean_metrics(experiment.trained[name]), **experiment.extras([name])}
    return experiment.record(chosen=name, **results), {"variant": name} | results


def run_variants(session: Session) -> tuple[Record, Results]:
    run = for_model(session.config).run
    experiment = _Experiment(session, ["original", *run.variants, run.reference])
    trained = experiment.trained
    results: Results = {
        "variants": {name: mean_metrics(seeds) for name, seeds in trained.items()},
        "comparisons": compare(trained, run.reference),
        "chosen": choose(trained, "original"),
        "seeds": session.config.seeds,
    }
    if run.reference != "original":
        results["against_original"] = compare(trained, "original")
    results |= experiment.extras(["original", results["chosen"]])
    return experiment.record(**results), results


class _Experiment:
    def __init__(self, session: Session, names: Sequence[str]) -> None:
        self.session, config = session, session.config
        self.planner = planner = Planner(session.space, session.callbacks)
        seeds = range(config.seed, config.seed + config.seeds)
        self.stages = {
            name: {seed: planner.variant(replace(config, seed=seed), name) for seed in seeds}
            for name in names
        }
        self.configs = {name: for_variant(config, name)[0] for name in names}
        self.rerankers = {n: planner.rerankers(c, is_network(c)) for n, c in self.configs.items()}
        if config.run.blend != "off" and not is_network(config):
            raise UserError(f"--blend mixes rules into a network, and {config.model.name} is none.")
        generating = [name for name in names if config.variants[name].shares.get("generated")]
        generating.sort(key=lambda name: name != "dr4sr")
        self.dataset, self.regenerated = plan_dataset(session.space), None
        targets = [stage for seeds in self.stages.values() for stage in seeds.values()]
        if generating:
            self.regenerated = planner.regenerated(config, generating[0])
        session.build(*targets, self.dataset, *filter(None, [self.regenerated]))
        self.trained = {
            name: {seed: stage.output() for seed, stage in seeds.items()}
            for name, seeds in self.stages.items()
        }

    def extras(self, names: Sequence[str]) -> Results:
        """The `blends` and the `diversity` of some variants, where the settings ask for them."""
        blends: dict[str, dict[int, Stage]] = {}
        rows = {}
        targets: list[Stage] = []
        for name in names:
            config, models, rerankers = self.configs[name], self.stages[name], self.rerankers[name]
            if config.run.blend != "off":
                blends[name] = {
                    s: self.planner.blend(m, config.model.name) for s, m in models.items()
                }
                targets += blends[name].values()
                if rerankers.methods:
                    targets += DiversityRow(blends[name], rerankers, config.model.name).stages
            if config.diversify.asked or (needs_kernel(config.loss) and is_network(config)):
                rows[name] = DiversityRow(models, rerankers, config.model.name)
                targets += rows[name].stages
        self.session.build(*targets)
        results = {
            "blends": {name: _blend_row(seeds) for name, seeds in blends.items()},
            "diversity": {name: row.result() for name, row in rows.items()},
        }
        return {name: found for name, found in results.items() if found}

    def record(self, **results: Any) -> Record:
        keys = {
            name: {s: stage.key for s, stage in seeds.items()}
            for name, seeds in self.stages.items()
        }
        regenerated = self.regenerated.key if self.regenerated else self._regenerated_before()
        return self.session.record(
            dataset=self.dataset.key, regenerated=regenerated, trained=keys, **results
        )

    def _regenerated_before(self) -> str:
        """A first `train` of the original keeps what `regenerate` wrote from this log."""
        folder, whole = self.session.folder, self.session.space.digests.whole
        if self.session.draft.command == "train":
            for record in reversed(folder.records()):
                if record.command == "regenerate" and folder.store.has(record.regenerated):
                    same = folder.store.open(record.regenerated).depends["all"] == whole
                    return record.regenerated if same else ""
        return ""


def _blend_row(seeds: dict[int, Stage]) -> Results:
    outputs = {seed: stage.output() for seed, stage in seeds.items()}
    return mean_metrics(outputs) | {
        "weights": {str(seed): stage.summary["tuned"]["weight"] for seed, stage in outputs.items()},
        "stages": {str(seed): stage.key for seed, stage in outputs.items()},
    }
