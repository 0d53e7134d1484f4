"""Running a model's stages again on all the data, with nothing held out."""

import math
from dataclasses import replace

from dr4sr.config.schedule import Schedule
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
    # This refuses code that was not named again, or is not what was validated.
    has_embeddings = model.load().item_vectors() is not None
    config, trained = model.config, model.stage
    stored = trained.depends["model"]
    name = str(model.code if "code" in stored else stored["name"])
    # What a baseline chose on validation cannot be chosen again.
    own = replace(config.model, name=name, args=stored["args"] | trained.summary.get("tuned", {}))
    start = trained.input("base") if "base" in trained.inputs else None
    if "generated" in trained.inputs:
        start = trained.input("generated").input("regenerator").input("embeddings")
    embedding = replace(config.embedding, training=best_steps(config.embedding.training, start))
    config = replace(config, model=own, embedding=embedding)
    config = replace(config, training=best_steps(config.training, trained))

    planner = Planner(Workspace(run.dataset.unsplit(), run.store, device))
    stage = planner.model(config, config.variants[model.variant], f"{name} on {model.variant}")
    dial = diversity_config(model, {"diversify": model.config.diversify.methods or None})
    rerankers = planner.rerankers(dial, has_embeddings)
    networks = (plan_network(stage, rerankers, method, name) for method in rerankers.methods)
    build([stage, *filter(None, networks)])
    refitted = model.record.refitted | {model.variant: {model.seed: stage.key}}
    return model.record.model_copy(update={"refitted": refitted})


def best_steps(schedule: Schedule, trained: Artifact | None) -> Schedule:
    """With no validation to stop by, stop where validation was best before."""
    if trained is None or not trained.summary.get("rounds"):
        return schedule
    rounds = trained.summary["best_round"] + 1
    length = math.ceil(trained.summary["rounds"][rounds - 1]["step"] / rounds)
    return replace(schedule, round_steps=length, scale_rounds=False, max_rounds=rounds)
