"""The stage that fits a model without gradients, and scores it as `train` does."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from dr4sr.artifacts.files import write_tensors
from dr4sr.config.schema import Config, ModelConfig, Variant
from dr4sr.evaluation.metrics import label
from dr4sr.evaluation.ranking import Validation
from dr4sr.models.registry import build_model, model_identity, takes
from dr4sr.progress import say
from dr4sr.recommender.loading import as_read_by, load_model
from dr4sr.runs.store import WEIGHTS
from dr4sr.stages.stage import Job, Stage, Summary, Workspace
from dr4sr.stages.train import score_splits
from dr4sr.stages.training_set import MixtureSettings


def plan_baseline(
    space: Workspace,
    config: Config,
    variant: Variant,
    inputs: Mapping[str, Stage],
    title: str,
    code: str | None = None,
) -> Stage:
    """On the original data nothing is drawn, so all seeds share it. `code` loads a `base` input."""
    # Counting reads whole histories, where a network reads windows of them.
    uncut = int(space.dataset.train.lengths.max())
    mixture = replace(MixtureSettings.of(config, variant), max_length=uncut)
    settings: dict[str, Any] = {
        "model": config.model,
        "mixture": None if variant.is_original else mixture,
    }
    settings["metric"] = config.evaluation.decide_by
    identity = {"split": space.digests.split, "model": model_identity(config.model), "code": None}
    identity["side"] = space.digests.side if takes(config.model.name, "side_data") else None
    return Stage("baseline", title, space, _fit, settings | {"code": code}, inputs, identity)


@torch.no_grad()
def _fit(
    job: Job, model: ModelConfig, mixture: MixtureSettings | None, metric: str, code: str | None
) -> Summary:
    base = load_model(job.inputs["base"], job.dataset, code) if "base" in job.inputs else None
    job.dataset = as_read_by(base, job.dataset) if base else job.dataset
    dataset, sequences = job.dataset, job.dataset.train
    fitted = build_model(model, len(dataset.items), dataset.train, dataset.side_data, base)
    if mixture:
        rng = np.random.default_rng(mixture.seed)
        sequences = mixture.build(dataset, job.inputs).draw(rng)[0].sequences
    if fitted.fitted_by:
        fitted.load_state_dict(job.inputs[fitted.fitted_by].weights())
    fitted.fit(sequences)
    tuned = fitted.tune(Validation(dataset.validation, dataset.mask_history, metric))
    if not fitted.fitted_by:
        write_tensors(job.folder / WEIGHTS, fitted.state_dict())
    metrics = score_splits(fitted, job, metric)
    chosen = "".join(f", {name} {value:g}" for name, value in tuned.items())
    score = f": validation {label(metric)} {metrics['validation'][metric]:.4f}" if metrics else ""
    say(f"Fitted {job.title}{chosen}{score}.")
    return metrics | {"tuned": tuned}
