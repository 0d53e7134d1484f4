"""Changing the model that a folder serves. It serves a working one at every moment."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from dr4sr.config.schema import ORIGINAL, ModelConfig
from dr4sr.errors import UserError, unknown
from dr4sr.experiment.build import build
from dr4sr.experiment.diversity import DiversityRow
from dr4sr.experiment.plan import Planner
from dr4sr.experiment.refit import refit
from dr4sr.recommender.reranking import diversity_config
from dr4sr.recommender.stored_run import StoredRun
from dr4sr.runs.records import Record, RunFolder
from dr4sr.stages.stage import Stage, Workspace


def find_trained(folder: RunFolder, name: str, number: int | None) -> tuple[Record, str]:
    """The latest record with a VARIANT, MODEL or MODEL/VARIANT. The served model comes first."""
    served = folder.served()[0]
    found: dict[str, tuple[Record, str]] = {}
    records = [
        record for record in folder.records() if record.trained and number in (None, record.number)
    ]
    if not records:
        raise UserError(f"{folder.path} has no record {number} with a trained model.")
    for record in sorted(records, key=lambda record: record.model_name == served.model_name):
        model = record.model_name.lower()
        found |= {own: (_of_baseline(record, own), "original") for own in record.fitted}
        found[model] = record, record.chosen
        for variant in record.trained:
            found[variant] = found[f"{model}/{variant}"] = record, variant
    if name.lower() not in found:
        raise unknown("variant or model of this run:", name, found)
    return found[name.lower()]


def _of_baseline(record: Record, name: str) -> Record:
    """A record of its own for one of the baselines that a run was set against."""
    model = asdict(ModelConfig(name))
    config = record.config | {"model": model, "variants": {"original": asdict(ORIGINAL)}}
    shared = record.model_dump(include={"name", "log", "dataset", "serves_refitted", "fitted"})
    trained = {"original": record.fitted[name]}
    return Record(command="promote", config=config, trained=trained, chosen="original", **shared)


def with_diversity(run: StoredRun, options: Mapping[str, Any]) -> Record:
    """The run's record, with the re-rankers that `options` ask for trained and tuned."""
    model = run.model()
    config, space = diversity_config(model, options), Workspace(run.dataset, run.store)
    rerankers = Planner(space).rerankers(config, model.load().item_vectors() is not None)
    rows = [
        DiversityRow({model.seed: Stage.finished(space, found.stage)}, rerankers, model.code)
        for found in filter(None, (model, run.blended(model)))
    ]
    build(stage for row in rows for stage in row.stages)
    diversity = run.record.diversity | {run.variant: rows[0].result()}
    return run.record.model_copy(update={"number": 0, "command": "promote", "diversity": diversity})


def serve(run: StoredRun, refitted: bool = False, device: str = "auto") -> Record:
    """Record and serve the run's model: as it was evaluated, or `refitted` on all the data.

    If the model that it replaces has a refit, so must it, or `--refitted` would stop working.
    """
    record, replaces_refit = run.record, False
    with suppress(UserError):
        before = StoredRun(run.path)
        replaces_refit = before.refitted(before.model()) is not None
        refitted |= before.record.serves_refitted and record.command != "run"
    refitted |= record.serves_refitted
    changed = record.model_copy(update={"serves_refitted": refitted})
    if (refitted or replaces_refit) and (not record.number or not run.refitted(run.model())):
        changed = changed.model_copy(update={"refitted": refit(run, run.model(), device).refitted})
    record = (
        record
        if record.number and changed.model_dump() == record.model_dump()
        else run.append(changed)
    )
    run.serve(record, run.variant)
    return record
