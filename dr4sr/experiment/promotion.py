"""Changing the model that a folder serves. It serves a working one at every moment."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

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
    served, found = folder.served()[0], {}
    records = [
        record for record in folder.records() if record.trained and number in (None, record.number)
    ]
    if not records:
        raise UserError(f"{folder.path} has no record {number} with a trained model.")
    for record in sorted(records, key=lambda record: record.model_name == served.model_name):
        model = record.model_name.lower()
        found[model] = record, record.chosen
        for variant in record.trained:
            found[variant] = found[f"{model}/{variant}"] = record, variant
    if name.lower() not in found:
        raise unknown("variant or model of this run:", name, found)
    return found[name.lower()]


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


def serve(run: StoredRun, device: str = "auto") -> Record:
    """Record and serve the run's model. If the one before it was refitted, it is refitted first."""
    record, refitted = run.record, False
    with suppress(UserError):
        before = StoredRun(run.path)
        refitted = before.refitted(before.model()) is not None
    if refitted and (record.command == "promote" or not run.refitted(run.model())):
        record = refit(run, run.model(), device).model_copy(update={"number": 0})
    record = record if record.number else run.append(record)
    run.serve(record, run.variant)
    return record
