"""Running a variant's stages again on all the data, with nothing held out."""

import math
from dataclasses import replace

from dr4sr.artifacts.files import read_json, write_json
from dr4sr.artifacts.store import Artifact
from dr4sr.config.load import for_variant
from dr4sr.config.schedule import Schedule
from dr4sr.models.registry import is_own
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.regeneration import embedding_stage
from dr4sr.pipeline.variants import train_variant
from dr4sr.recommender.stored_run import RECORD, StoredRun


def stored_context(run: StoredRun, variant: str) -> Context:
    """What the stages of a variant's first seed were given, but on whichever device is here."""
    config = replace(for_variant(run.config, variant)[0], seed=min(run.trained(variant)))
    return Context.of(run.dataset, replace(config, device="auto"), run.store)


def _best_steps(schedule: Schedule, trained: Artifact) -> Schedule:
    """With no validation to stop by, stop where validation was best before."""
    if not trained.summary.get("rounds"):
        return schedule
    best = trained.summary["best_round"]
    steps = trained.summary["rounds"][best]["step"]
    length = math.ceil(steps / (best + 1))
    return replace(schedule, round_steps=length, scale_rounds=False, max_rounds=best + 1)


def refit(run: StoredRun, variant: str) -> StoredRun:
    """Add the stages to the run and to `refitted` in its record. Returns `run.refitted`."""
    with run.store.claimed():
        record, before = read_json(run.path / RECORD), stored_context(run, variant)
        config = before.config
        trained = run.trained(variant)[config.seed]
        if is_own(config.model.name):
            run.scorer(variant)  # Refuses code that is withheld, or is not what was validated.
        if any(key.startswith("regenerate-") for key in trained.summary.get("inputs", ())):
            training = _best_steps(config.embedding.training, embedding_stage(before))
            config = replace(config, embedding=replace(config.embedding, training=training))
        if "pretrained" in trained.summary:  # MELT's SASRec.
            start = run.store.open(trained.summary["pretrained"])
            training = _best_steps(config.embedding.training, start)
            config = replace(config, embedding=replace(config.embedding, training=training))
        # What a baseline chose on validation cannot be chosen again.
        args = config.model.args | trained.summary.get("tuned", {})
        config = replace(
            config,
            model=replace(config.model, args=args),
            training=_best_steps(config.training, trained),
            # The variant's own settings are in force already, and must not undo the above.
            variants=config.variants | {variant: replace(config.variants[variant], settings={})},
        )
        stage = train_variant(Context.of(run.dataset.unsplit(), config, run.store), variant)
        stages = record.get("refitted", {}) | {variant: {str(config.seed): stage.key}}
        write_json(run.path / RECORD, record | {"refitted": stages})
    run.record["refitted"] = stages
    return run.refitted(variant)
