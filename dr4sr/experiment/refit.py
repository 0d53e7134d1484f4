"""Running a model's stages again on all the data, with nothing held out."""

import math
from dataclasses import replace

from dr4sr.config.load import CONTROL, changed
from dr4sr.config.schedule import Schedule
from dr4sr.config.schema import Config
from dr4sr.errors import UserError
from dr4sr.experiment.build import build
from dr4sr.experiment.plan import Planner
from dr4sr.recommender.reranking import diversity_config
from dr4sr.recommender.stored_run import StoredModel, StoredRun
from dr4sr.runs.records import Record
from dr4sr.runs.store import Artifact
from dr4sr.stages.reranker import plan_network
from dr4sr.stages.stage import Workspace


def refit(run: StoredRun, model: StoredModel, device: str = "auto") -> Record:
    """Build the stages, and return the model's record with them under `refitted`."""
    planner = Planner(Workspace(run.dataset.unsplit(), run.store, device))
    config, trained = _data_settings(run, model), model.stage
    if not model.is_trained:
        build([stage := planner.regenerated(config, model.variant)])
    else:
        # This refuses code that was not named again, or is not what was validated.
        has_embeddings, stored = model.load().item_vectors() is not None, trained.depends["model"]
        name = str(model.code if "code" in stored else stored["name"])
        # What a baseline chose on validation cannot be chosen again.
        args = stored["args"] | trained.summary.get("tuned", {})
        config = replace(config, model=replace(config.model, name=name, args=args))
        config = replace(config, training=best_steps(config.training, trained))
        stage = planner.model(config, config.variants[model.variant], f"{name} on {model.variant}")
        dial = diversity_config(model, {"diversify": model.config.diversify.methods or None})
        rerankers = planner.rerankers(dial, has_embeddings)
        networks = (plan_network(stage, rerankers, method, name) for method in rerankers.methods)
        build([stage, *filter(None, networks)])
    refitted = model.record.refitted | {model.variant: {model.seed: stage.key}}
    return model.record.model_copy(update={"refitted": refitted})


def _data_settings(run: StoredRun, model: StoredModel) -> Config:
    config, trained = changed(model.config, run.sources), model.stage
    for name in (name.removesuffix(CONTROL) for name in config.variants[model.variant].used_shares):
        if "from" in config.sources.get(name, {}) and f"sources.{name}.from" not in run.sources:
            raise UserError(
                f"A refit draws your source {name} again, and opening a run never imports code or "
                f"reads a log by itself. Name it again: --source {name}=..."
            )
    start = trained.input("base") if "base" in trained.inputs else None
    if "generated" in trained.inputs:
        start = trained.input("generated").input("regenerator").input("embeddings")
    embedding = replace(config.embedding, training=best_steps(config.embedding.training, start))
    return replace(config, embedding=embedding)


def best_steps(schedule: Schedule, trained: Artifact | None) -> Schedule:
    """With no validation to stop by, stop where validation was best before."""
    if trained is None or not trained.summary.get("rounds"):
        return schedule
    rounds = trained.summary["best_round"] + 1
    length = math.ceil(trained.summary["rounds"][rounds - 1]["step"] / rounds)
    return replace(schedule, round_steps=length, scale_rounds=False, max_rounds=rounds)
