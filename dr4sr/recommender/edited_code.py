"""Stored weights under code that may have changed since they were trained."""

from dataclasses import replace
from typing import Any

import numpy as np

from dr4sr.artifacts.files import read_table
from dr4sr.artifacts.store import Artifact
from dr4sr.config.schema import Config
from dr4sr.data.dataset import Dataset, HeldOut
from dr4sr.errors import UserError
from dr4sr.evaluation.metrics import MISS
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.evaluation.scorer import Scorer
from dr4sr.models.registry import BASELINE_NAMES, is_own, model_arguments, model_identity
from dr4sr.recommender.weights import load_scorer

_USERS = 256
# Another machine may round a few near ties the other way.
_AGREEMENT = 0.95


def load_unchanged(artifact: Artifact, config: Config, dataset: Dataset) -> Scorer:
    """Edited code is accepted only if it still ranks as the trained model did."""
    name = config.model.name
    refusal = UserError(
        f"{name} is not the model that this run trained, or it has changed since. Use the code "
        "as it was, or train again."
    )
    trained = artifact.depends.get("model", {})
    if (
        trained.get("name") == name.lower()
        and not is_own(name)
        and name.lower() not in BASELINE_NAMES
    ):
        config = _with_defaults_of(trained, config)
    try:
        scorer = load_scorer(artifact, config, dataset)
    except RuntimeError as error:  # Torch's, for weights that do not fit.
        raise refusal from error
    code = model_identity(config.model)["code"] if is_own(name) else None
    if code != trained.get("code") and not _ranks_as_before(scorer, artifact, dataset):
        raise refusal
    return scorer


def _with_defaults_of(trained: dict[str, Any], config: Config) -> Config:
    """The model's arguments as they were, though this release may have other defaults."""
    names = model_arguments(config.model).keys() & trained.keys() - {"width", "max_length"}
    return replace(config, model=replace(config.model, args={one: trained[one] for one in names}))


def _ranks_as_before(scorer: Scorer, artifact: Artifact, dataset: Dataset) -> bool:
    """Judged on the validation targets that were hits. A refitted model has none."""
    split = dataset.validation
    if not len(split.targets):
        return False
    stored = np.array(read_table(artifact.path / "validation.parquet")["rank"])
    rows = np.flatnonzero(stored != MISS)[:_USERS]
    if not len(rows):
        return False
    sample = HeldOut(split.users[rows], split.histories.take(rows), split.targets[rows])
    same = rank_targets(scorer, sample, dataset.mask_history) == stored[rows]
    return bool(same.mean() >= _AGREEMENT)
