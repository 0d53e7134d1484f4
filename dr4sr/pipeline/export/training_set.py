"""The training set of a stored run's variant, as its model saw it."""

from collections.abc import Callable

import numpy as np
import torch

from dr4sr.artifacts.files import read_tensors
from dr4sr.artifacts.store import Artifact
from dr4sr.config.load import for_variant
from dr4sr.data.batch import Batch
from dr4sr.data.examples import Floats
from dr4sr.data.sequences import Sequences
from dr4sr.data.traced import Traced
from dr4sr.models.model import Model
from dr4sr.pipeline.context import Context
from dr4sr.pipeline.patterns import read_patterns
from dr4sr.pipeline.refit import stored_context
from dr4sr.pipeline.regeneration import StagedMaterial, read_generated
from dr4sr.pipeline.target import PERSONALIZER, build_task
from dr4sr.recommender.stored_run import StoredRun
from dr4sr.regeneration.frozen import Form, Frozen, freeze
from dr4sr.training.target import PersonalizedTask


class _StoredMaterial(StagedMaterial):
    """Reads the very stages that a model was trained from, whatever their keys would be today."""

    def __init__(self, context: Context, trained: Artifact) -> None:
        super().__init__(context)
        self.trained = trained

    def _input(self, stage: str) -> Artifact:
        keys = (key for key in self.trained.summary["inputs"] if key.startswith(f"{stage}-"))
        return self.context.store.open(next(keys))

    def patterns(self) -> Sequences:
        return read_patterns(self._input("mine"))

    def generated(self) -> Traced:
        return read_generated(self._input("regenerate"))


def is_personalized(run: StoredRun, name: str) -> bool:
    """Whether a personalizer was at work in the round whose model was kept."""
    (config, variant), stages = for_variant(run.config, name), run.trained(name)
    if variant.personalizer in ("off", "end-to-end"):
        return variant.personalizer != "off"
    return bool(stages[min(stages)].summary["best_round"] >= config.personalizer.warmup_rounds)


def training_set(run: StoredRun, name: str, form: Form, draws: int) -> Frozen:
    context = stored_context(run, name)
    seed, variant = context.config.seed, context.config.variants[name]
    material = _StoredMaterial(context, run.trained(name)[seed])
    mixture = material.mixture(variant.shares)
    if not is_personalized(run, name):
        return freeze(mixture, form, draws, seed)
    model, task = run.scorer(name), build_task(material, variant, mixture)
    assert isinstance(task, PersonalizedTask) and isinstance(model, Model)
    task.model = model
    return freeze(mixture, form, draws, seed, _stored_weights(task, material.trained))


def _stored_weights(task: PersonalizedTask, trained: Artifact) -> Callable[[Batch], Floats]:
    """The weights as they stood in the round that was kept, without training's noise."""
    task.personalizer.load_state_dict(read_tensors(trained.path / PERSONALIZER))
    task.round = trained.summary["best_round"]
    task.eval()

    @torch.no_grad()
    def weigh(batch: Batch) -> Floats:
        weights = task.personal_weights(task.model.queries(batch, task.model.table()), batch)
        return np.asarray(weights, np.float32)

    return weigh
