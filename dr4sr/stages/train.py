"""The stage that trains a network on one variant and scores it."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from dr4sr.artifacts.files import read_tensors, write_table, write_tensors
from dr4sr.config.diversity import SetLossConfig
from dr4sr.config.schedule import Schedule
from dr4sr.config.schema import (
    ORIGINAL,
    Config,
    LossConfig,
    ModelConfig,
    PersonalizerConfig,
    Variant,
)
from dr4sr.data.dataset import Dataset
from dr4sr.data.fingerprints import digest
from dr4sr.evaluation.metrics import METRICS, MISS, label, summarise
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.evaluation.scorer import Scorer
from dr4sr.losses.registry import build_loss, needs_kernel
from dr4sr.models.baselines.popularity import Popularity
from dr4sr.models.plugins import blaming
from dr4sr.models.registry import MODELS, build_model, model_identity, needs_times, takes
from dr4sr.progress import say
from dr4sr.runs.store import WEIGHTS, Artifact
from dr4sr.stages.kernel import KERNEL
from dr4sr.stages.profile import example_lists, profile
from dr4sr.stages.stage import Job, Stage, Summary, Workspace
from dr4sr.stages.training_set import MixtureSettings
from dr4sr.training.optimizers import choose_updates
from dr4sr.training.target import PersonalizedTask, TargetTask

PERSONALIZER = "personalizer.safetensors"


@dataclass(frozen=True)
class TaskSettings:
    """All that a training reads beside the model. What it does not use keeps its default."""

    mixture: MixtureSettings
    loss: LossConfig
    dsl: SetLossConfig
    training: Schedule
    weighting: str
    personalizer: PersonalizerConfig
    metric: str

    @classmethod
    def of(cls, config: Config, variant: Variant) -> TaskSettings:
        dsl = (
            config.dsl if needs_kernel(config.loss) or "+" in config.loss.name else SetLossConfig()
        )
        personalizer = (
            PersonalizerConfig() if variant.personalizer == "off" else config.personalizer
        )
        mixture = MixtureSettings.of(config, variant)
        return cls(
            mixture,
            config.loss,
            dsl,
            config.training,
            variant.personalizer,
            personalizer,
            config.evaluation.decide_by,
        )

    def build(
        self, config: ModelConfig, dataset: Dataset, inputs: Mapping[str, Artifact] = {}
    ) -> TargetTask:
        mixture, seed = self.mixture.build(dataset, inputs, self.training), self.mixture.seed
        kernel = torch.empty(0)
        if "kernel" in inputs:
            kernel = read_tensors(inputs["kernel"].path / KERNEL)["vectors"]
        counts = np.bincount(dataset.train.items, minlength=len(dataset.items))
        loss = build_loss(self.loss, dataset.mask_history, kernel, self.dsl, counts)
        torch.manual_seed(seed)
        model = build_model(config, len(dataset.items), dataset.train, dataset.side_data)
        if "base" in inputs:
            model.load_state_dict(model.state_dict() | inputs["base"].weights())
        model.observe(lambda: mixture.draw(np.random.default_rng(seed))[0])
        if model.lazy_updates and model.similarity.lazy_updates:
            for embedding in model.embeddings():
                choose_updates(embedding, self.training)
        task = TargetTask(model, loss, mixture, dataset, self.metric)
        if self.weighting == "off":
            return task
        original = replace(self.mixture, shares=ORIGINAL.shares).build(dataset, {})
        return PersonalizedTask(task, original, self.personalizer, self.weighting)


def plan_train(
    space: Workspace,
    config: Config,
    variant: Variant,
    inputs: Mapping[str, Stage],
    title: str,
    callbacks: Sequence[Any] = (),
) -> Stage:
    settings = {
        "model": config.model,
        "task": TaskSettings.of(config, variant),
        "callbacks": callbacks,
    }
    side = [space.digests.side, space.dataset.target_event]
    identity = {
        "split": space.digests.split,
        "side": side if takes(config.model.name, "side_data") else None,
        "times": digest(space.dataset.timed().whole.times)
        if needs_times(config.model.name)
        else None,
        "model": model_identity(config.model),
        # A callback may change the result, so such a training never stands in for a plain one.
        "callbacks": [_describe(callback) for callback in callbacks] or None,
    }
    return Stage("train", f"{title}, seed {config.seed}", space, _train, settings, inputs, identity)


def _describe(callback: Any) -> list[Any]:
    simple = {k: repr(v) for k, v in vars(callback).items() if isinstance(v, int | float | str)}
    return [type(callback).__qualname__, simple]


def score_splits(scorer: Scorer, job: Job, metric: str) -> Summary:
    """Keep each held-out target's rank, and return the deciding metric and a few example lists."""
    found: Summary = {}
    dataset, fallback = job.dataset, Popularity(scorer.item_count)
    fallback.fit(dataset.train)
    for split, held_out in (("validation", dataset.validation), ("test", dataset.test)):
        if len(held_out.targets):  # A refit holds nothing out.
            title = f"{job.title}: {split}"
            ranks = rank_targets(scorer, held_out, dataset.mask_history, MISS - 1, fallback, title)
            columns = {"user": held_out.users, "rank": pa.array(ranks, pa.int32(), ranks == MISS)}
            write_table(job.folder / f"{split}.parquet", pa.table(columns))
            found[split] = summarise(ranks, [*METRICS, metric])
    return found and found | {"lists": example_lists(scorer, dataset)}


def _train(job: Job, model: ModelConfig, task: TaskSettings, callbacks: Sequence[Any]) -> Summary:
    job.dataset = job.dataset.timed() if needs_times(model.name) else job.dataset
    built, train = task.build(model, job.dataset, job.inputs), job.dataset.train
    schedule = task.training.scaled(len(train), len(train.items))
    if "rival" in job.inputs:
        from dr4sr.training.callbacks import Pruning

        rounds = job.inputs["rival"].summary["rounds"]
        callbacks = [*callbacks, Pruning([figures["score"] for figures in rounds])]
    with nullcontext() if model.name.lower() in MODELS else blaming(f"{model.name} failed"):
        history = job.fit(built, schedule, task.mixture.seed, callbacks)
    write_tensors(job.folder / WEIGHTS, built.model.state_dict())
    if isinstance(built, PersonalizedTask):
        write_tensors(job.folder / PERSONALIZER, built.personalizer.state_dict())
    metrics = score_splits(built.model, job, task.metric)
    say(
        f"Trained {job.title}: validation {label(task.metric)} "
        f"{metrics['validation'][task.metric]:.4f} at step "
        f"{history.rounds[history.best_round]['step']:,} of {history.steps:,}."
        if metrics
        else f"Trained {job.title} on all the data, for {history.steps:,} steps."
    )
    facts: Summary = {"rounds": history.rounds, "best_round": history.best_round}
    facts["converged"] = history.converged(schedule.patience)
    return metrics | facts | profile(built, job.folder)
