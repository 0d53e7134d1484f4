"""A trained model from its stage, under code that may have changed since."""

from dataclasses import replace

import numpy as np

from dr4sr.config.schema import ModelConfig
from dr4sr.config.typed import convert
from dr4sr.data.dataset import Dataset
from dr4sr.errors import UserError, unknown
from dr4sr.evaluation.metrics import DEPTH
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.evaluation.scorer import Scorer
from dr4sr.models.baselines.baseline import Baseline
from dr4sr.models.model import Model
from dr4sr.models.registry import MODELS, build_model, model_identity, takes
from dr4sr.runs.store import Artifact

_USERS = 256
# Another machine may round a few near ties the other way.
_AGREEMENT = 0.95


def load_model(
    stage: Artifact,
    dataset: Dataset,
    code: str | None = None,
    before_refit: tuple[Artifact, Dataset] | None = None,
) -> Model | Baseline:
    """On the CPU. A user's own model is imported by the name `code`, and never by a stored one.

    A refit has no validation ranks to check changed code by, so the model before it stands in.
    """
    stored = dict(stage.depends["model"])
    digest, config = stored.pop("code", None), convert(stored, ModelConfig)
    if digest and not code:
        raise UserError(
            f"This run was trained with your own model {config.name}, and opening a run never "
            "imports code by itself. If you trust that code, name it again: --model FILE.py:CLASS, "
            "or model=... in Python."
        )
    if digest and code:
        config = replace(config, name=code)
    elif config.name not in MODELS:
        raise unknown("model", config.name, MODELS)
    base = load_model(stage.input("base"), dataset, code) if takes(config.name, "base") else None
    model = build_model(config, len(dataset.items), dataset.train, dataset.side_data, base)
    refusal = UserError(
        f"{config.name} is not the model that this run trained, or it has changed since. Use the "
        "code as it was, or train again."
    )
    shared = model.fitted_by if isinstance(model, Baseline) else ""
    try:
        model.load_state_dict((stage.input(shared) if shared else stage).weights())
    except RuntimeError as error:  # Torch's, for weights that do not fit.
        raise refusal from error
    model = model.eval() if isinstance(model, Model) else model
    edited = digest and digest != model_identity(config).get("code")
    if edited and before_refit and before_refit[0].depends["model"].get("code") == digest:
        load_model(*before_refit, code)
    elif edited and not _ranks_as_before(model, stage, as_read_by(model, dataset)):
        raise refusal
    return model


def as_read_by(scorer: Scorer, dataset: Dataset) -> Dataset:
    """With times if it reads them. A scorer from outside the package need not say."""
    return dataset.timed() if getattr(scorer, "needs_times", False) else dataset


def _ranks_as_before(scorer: Scorer, stage: Artifact, dataset: Dataset) -> bool:
    """Judged on the validation targets that were hits. A refitted model has none."""
    stored = stage.ranks("validation") if len(dataset.validation.targets) else np.empty(0)
    if not len(rows := np.flatnonzero(stored <= DEPTH)[:_USERS]):
        return False
    ranks = rank_targets(scorer, dataset.validation.take(rows), dataset.mask_history)
    return bool((ranks == stored[rows]).mean() >= _AGREEMENT)
