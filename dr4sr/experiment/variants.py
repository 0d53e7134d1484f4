"""What `train` and `run` do: train variants over seeds, compare them and record the result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dr4sr.config.load import for_model, for_variant, is_baseline
from dr4sr.config.schema import ORIGINAL, Config, ModelConfig
from dr4sr.errors import UserError
from dr4sr.experiment.comparison import is_settled
from dr4sr.experiment.diversity import DiversityRow
from dr4sr.experiment.evidence import Evidence
from dr4sr.experiment.plan import Planner
from dr4sr.experiment.search import search_dropout
from dr4sr.experiment.session import Session
from dr4sr.experiment.summary import sentences
from dr4sr.losses.registry import needs_kernel
from dr4sr.models.model import Model
from dr4sr.models.registry import model_class
from dr4sr.progress import say
from dr4sr.runs.records import Record
from dr4sr.runs.store import Artifact
from dr4sr.stages.dataset import plan_dataset
from dr4sr.stages.stage import Stage

Results = dict[str, Any]
Stages = dict[str, dict[int, Stage]]


def is_network(config: Config) -> bool:
    return issubclass(model_class(config.model.name), Model)


def compared(config: Config) -> list[str]:
    run = for_model(config).run
    return list(dict.fromkeys(["original", *run.variants, run.reference]))


def train_variant(session: Session, name: str | None) -> tuple[Record, Results]:
    name = (name or ("original" if is_baseline(session.config) else "dr4sr")).lower()
    experiment = _Experiment(session, [name])
    experiment.train([name], session.config.seed_range)
    evidence = experiment.evidence()
    results = evidence.metrics(evidence.variants[name]) | {"split": evidence.split}
    results |= experiment.extras([name])
    return experiment.record(chosen=name, **results), {"variant": name} | results


def run_variants(session: Session) -> tuple[Record, Results]:
    for note in session.space.dataset.notes:
        say(note)
    run = for_model(session.config).run
    names = compared(session.config)
    experiment = _Experiment(session, names)
    experiment.add_baselines(run.baselines)
    experiment.search(names)
    experiment.train(names, session.config.seed_range)
    if session.config.seeds is None and len(names) > 1:
        experiment.add_seeds(run.max_seeds)
    evidence = experiment.evidence()
    results: Results = {
        "summary": "\n".join(sentences(evidence)),
        "split": evidence.split,
        "variants": {name: evidence.metrics(seeds) for name, seeds in evidence.variants.items()},
        "baselines": {name: evidence.metrics(seeds) for name, seeds in evidence.baselines.items()},
        "slices": evidence.slices,
        "comparisons": evidence.comparisons[evidence.reference],
        "chosen": evidence.chosen,
        "seeds": len(evidence.variants["original"]),
    }
    if evidence.reference != "original":
        results["against_original"] = evidence.comparisons["original"]
    results |= experiment.extras(["original", evidence.chosen])
    return experiment.record(**results), results


class _Experiment:
    def __init__(self, session: Session, names: Sequence[str]) -> None:
        """Plans each variant once, so that a mistake is refused before anything is built."""
        self.session, self.config = session, session.config
        self.planner = planner = Planner(session.space, session.callbacks)
        self.stages: Stages = {name: {} for name in names}
        self.baselines: Stages = {}
        self.rerankers = {}
        for name in names:
            planner.variant(self.config, name)
            own = for_variant(self.config, name)[0]
            self.rerankers[name] = planner.rerankers(own, is_network(own))
        if self.config.run.blend != "off" and not is_network(self.config):
            name = self.config.model.name
            raise UserError(f"--blend mixes rules into a network, and {name} is none.")
        generating = [name for name in names if self.config.variants[name].shares.get("generated")]
        generating.sort(key=lambda name: name != "dr4sr")
        self.dataset = plan_dataset(session.space)
        self.regenerated = planner.regenerated(self.config, generating[0]) if generating else None

    def build(self, *targets: Stage) -> None:
        baselines = (stage for seeds in self.baselines.values() for stage in seeds.values())
        self.session.build(*targets, *baselines, self.dataset, *filter(None, [self.regenerated]))

    def add_baselines(self, names: Sequence[str]) -> None:
        for name in (name for name in names if name != self.config.model.name.lower()):
            config = replace(self.config, model=ModelConfig(name))
            self.baselines[name] = {config.seed: self.planner.model(config, ORIGINAL, name)}

    def search(self, names: Sequence[str]) -> None:
        self.config, best = search_dropout(self.planner, self.config, names, self.build)
        self.stages = {name: {self.config.seed: stage} for name, stage in best.items()}

    def train(self, names: Sequence[str], seeds: Sequence[int]) -> None:
        for name in names:
            for seed in (seed for seed in seeds if seed not in self.stages[name]):
                self.stages[name][seed] = self.planner.variant(
                    replace(self.config, seed=seed), name
                )
        self.build(*(self.stages[name][seed] for name in names for seed in seeds))

    def add_seeds(self, most: int) -> None:
        """For the verdict's variant and what it is set against, until the verdict is settled."""
        evidence = self.evidence()
        lead, reference = evidence.subject, evidence.reference
        names = list(dict.fromkeys(["original", reference, lead]))
        for seed in range(self.config.seed + 1, self.config.seed + most):
            ours, theirs = (evidence.scores(evidence.variants[name]) for name in (lead, reference))
            if evidence.unconverged(lead, reference) or is_settled(
                ours, theirs, min(len(self.stages) - 1, 2)
            ):
                break
            say(f"The verdict on {lead} is not settled, so seed {seed} follows.")
            self.train(names, [seed])
            evidence = self.evidence()

    def evidence(self) -> Evidence:
        outputs = (
            {name: _outputs(seeds) for name, seeds in group.items()}
            for group in (self.stages, self.baselines)
        )
        return Evidence(self.session.space.dataset, for_model(self.config), *outputs)

    def extras(self, names: Sequence[str]) -> Results:
        """The `blends` and the `diversity` of some variants, where the settings ask for them."""
        blends: Stages = {}
        rows = {}
        targets: list[Stage] = []
        for name in names:
            config = for_variant(self.config, name)[0]
            models, rerankers, code = self.stages[name], self.rerankers[name], config.model.name
            if config.run.blend != "off":
                blends[name] = {seed: self.planner.blend(m, config) for seed, m in models.items()}
                targets += blends[name].values()
                if rerankers.methods:
                    targets += DiversityRow(blends[name], rerankers, code).stages
            if config.diversify.asked or (needs_kernel(config.loss) and is_network(config)):
                rows[name] = DiversityRow(models, rerankers, code)
                targets += rows[name].stages
        self.session.build(*targets)
        results = {
            "blends": {name: self._blend_row(_outputs(seeds)) for name, seeds in blends.items()},
            "diversity": {name: row.result() for name, row in rows.items()},
        }
        return {name: found for name, found in results.items() if found}

    def _blend_row(self, seeds: dict[int, Artifact]) -> Results:
        return self.evidence().metrics(seeds) | {
            "weights": {
                str(seed): stage.summary["tuned"]["weight"] for seed, stage in seeds.items()
            },
            "stages": {str(seed): stage.key for seed, stage in seeds.items()},
        }

    def record(self, **results: Any) -> Record:
        trained, fitted = (
            {
                name: {seed: stage.key for seed, stage in seeds.items()}
                for name, seeds in group.items()
            }
            for group in (self.stages, self.baselines)
        )
        regenerated = self.regenerated.key if self.regenerated else self._regenerated_before()
        keys = {"dataset": self.dataset.key, "regenerated": regenerated}
        return self.session.record(self.config, trained=trained, fitted=fitted, **keys, **results)

    def _regenerated_before(self) -> str:
        """A first `train` of the original keeps what `regenerate` wrote from this log."""
        folder, whole = self.session.folder, self.session.space.digests.whole
        if self.session.draft.command == "train":
            for record in reversed(folder.records()):
                if record.command == "regenerate" and folder.store.has(record.regenerated):
                    same = folder.store.open(record.regenerated).depends["all"] == whole
                    return record.regenerated if same else ""
        return ""


def _outputs(seeds: dict[int, Stage]) -> dict[int, Artifact]:
    return {seed: stage.output() for seed, stage in seeds.items()}
