"""The training set of a stored model, as the model saw it."""

import numpy as np
import torch

from dr4sr.artifacts.files import read_tensors
from dr4sr.data.batch import Batch
from dr4sr.data.examples import Floats
from dr4sr.experiment.build import build
from dr4sr.experiment.plan import Planner
from dr4sr.models.model import Model
from dr4sr.recommender.stored_run import StoredModel, StoredRun
from dr4sr.regeneration.frozen import DRAWS, Form, Frozen, freeze
from dr4sr.stages.stage import Stage, Workspace
from dr4sr.stages.train import PERSONALIZER
from dr4sr.stages.training_set import MixtureSettings
from dr4sr.training.personalizer import Personalizer


def is_personalized(model: StoredModel) -> bool:
    """Whether a personalizer was at work in the round whose model was kept."""
    mode = model.config.variants[model.variant].personalizer
    if mode in ("off", "end-to-end"):
        return mode != "off"
    return bool(model.stage.summary["best_round"] >= model.config.personalizer.warmup_rounds)


def training_set(run: StoredRun, model: StoredModel, form: Form, draws: int | None) -> Frozen:
    config, stage = model.config, model.stage
    inputs, variant = (
        {role: stage.input(role) for role in stage.inputs},
        config.variants[model.variant],
    )
    if form == "sequences" and variant.as_sequences:
        variant = config.variants[variant.as_sequences]
        planner = Planner(Workspace(model.dataset, run.store))
        if "labels" in inputs:
            planner.teacher = Stage.finished(planner.space, inputs["labels"].input("teacher"))
        build((needed := planner.source_inputs(config, variant)).values())
        inputs = {role: source.output() for role, source in needed.items()}
    mixture = MixtureSettings.of(config, variant).build(model.dataset, inputs)
    # One epoch already holds all that the teacher wrote.
    draws = draws or (1 if "written" in variant.used_shares else DRAWS)
    if not is_personalized(model):
        return freeze(mixture, form, draws, model.seed)
    network, personalizer = (
        model.load(),
        Personalizer(config.model.width, config.personalizer).eval(),
    )
    personalizer.load_state_dict(read_tensors(stage.path / PERSONALIZER))
    assert isinstance(network, Model)

    @torch.no_grad()
    def weigh(batch: Batch) -> Floats:
        """As the weights stood in the round that was kept, without training's noise."""
        states = network.queries(batch, network.table())
        return np.asarray(personalizer.of_examples(states, batch, mixture.names), np.float32)

    return freeze(mixture, form, draws, model.seed, weigh)
