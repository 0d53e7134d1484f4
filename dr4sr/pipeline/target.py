"""The stage that trains a target model on one variant and scores it."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from dr4sr.artifacts.files import write_table, write_tensors
from dr4sr.artifacts.store import CHECKPOINT, Artifact, Stage
from dr4sr.config.schema import Variant
from dr4sr.data.dataset import Dataset
from dr4sr.evaluation.metrics import summarise
from dr4sr.evaluation.ranking import rank_targets
from dr4sr.evaluation.scorer import Scorer
from dr4sr.losses.registry import loss_identity
from dr4sr.models.registry import build_model, model_identity, reads_side_data
from dr4sr.pipeline.material import OriginalMaterial
from dr4sr.pipeline.profile import profile
from dr4sr.pipeline.set_losses import set_loss_depends, target_loss
from dr4sr.progress import say
from dr4sr.recommender.weights import save_model
from dr4sr.regeneration.mixture import Mixture
from dr4sr.training.loop import fit
from dr4sr.training.optimizers import choose_updates
from dr4sr.training.target import PersonalizedTask, TargetTask

PERSONALIZER = "personalizer.safetensors"


def score_splits(scorer: Scorer, dataset: Dataset, folder: Path) -> dict[str, Any]:
    """Keep each held-out target's rank, for the paired intervals, and return the metrics."""
    metrics = {}
    for split, held_out in (("validation", dataset.validation), ("test", dataset.test)):
        if not len(held_out.targets):  # A refit holds nothing out.
            continue
        ranks = rank_targets(scorer, held_out, dataset.mask_history)
        write_table(folder / f"{split}.parquet", pa.table({"rank": ranks.astype(np.int8)}))
        metrics[split] = summarise(ranks)
    return metrics


def build_task(material: OriginalMaterial, variant: Variant, mixture: Mixture) -> TargetTask:
    dataset, config = material.context.dataset, material.context.config
    loss = target_loss(material.context)
    torch.manual_seed(config.seed)
    model = build_model(config.model, len(dataset.items), dataset.train, dataset.side_data)
    model.observe(lambda: mixture.draw(np.random.default_rng(config.seed))[0])
    if model.lazy_updates and model.similarity.lazy_updates:
        for embedding in model.embeddings():
            choose_updates(embedding, config.training)
    task = TargetTask(model, loss, mixture, dataset)
    if variant.personalizer == "off":
        return task
    original = material.mixture({"original": 1})
    return PersonalizedTask(task, original, config.personalizer, variant.personalizer)


def train_stage(material: OriginalMaterial, variant: Variant, title: str) -> Artifact:
    context, config = material.context, material.context.config
    mixture = material.mixture(variant.shares)

    def build(folder: Path) -> dict[str, Any]:
        task, label = build_task(material, variant, mixture), f"{title}, seed {config.seed}"
        checkpoint = folder / CHECKPOINT
        history = fit(task, context.schedule, config.seed, context.device, checkpoint, label)
        save_model(task.model, folder)
        if isinstance(task, PersonalizedTask):
            write_tensors(folder / PERSONALIZER, task.personalizer.state_dict())
        metrics = score_splits(task.model, context.dataset, folder)
        say(
            f"Trained {label}: validation NDCG@20 {metrics['validation']['ndcg@20']:.4f} "
            f"at step {history.rounds[history.best_round]['step']:,} of {history.steps:,}."
            if metrics
            else f"Trained {label} on all the data, for {history.steps:,} steps."
        )
        return metrics | {
            "rounds": history.rounds,
            "best_round": history.best_round,
            "inputs": sorted(material.inputs),
            **profile(task, mixture, folder),
        }

    depends = {
        "split": context.fingerprints.split,
        "model": model_identity(config.model),
        "long_histories": config.model.long_histories,
        "loss": loss_identity(config.loss),
        **set_loss_depends(context),
        "training": config.training,
        "seed": config.seed,
        "shares": mixture.shares,
        "sources": mixture.arguments,
        "inputs": sorted(material.inputs.values()),
    }
    if reads_side_data(config.model):
        depends["side"] = [context.fingerprints.side, context.dataset.target_event]
    if variant.personalizer != "off":
        depends["personalizer"] = [variant.personalizer, config.personalizer]
    return context.store.get(Stage("train", 1, depends), build)
