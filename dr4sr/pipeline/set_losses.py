"""The stage that learns the diversity kernel, and the target model's loss, which may need it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dr4sr.artifacts.files import read_tensors, write_tensors
from dr4sr.artifacts.store import CHECKPOINT, Artifact, Stage
from dr4sr.config.schema import Config
from dr4sr.data.fingerprints import digest
from dr4sr.losses.loss import Loss
from dr4sr.losses.registry import build_loss
from dr4sr.pipeline.context import Context
from dr4sr.rerank.diversity_kernel import SCHEDULE, DiversityKernelTask
from dr4sr.training.loop import fit

KERNEL = "kernel.safetensors"


def uses_sets(config: Config) -> bool:
    return config.loss.name.endswith("dsl")


def kernel_stage(context: Context) -> Artifact:
    dataset, settings, seed = context.dataset, context.config.dsl.kernel, context.config.seed
    categories = dataset.catalogue.categories if settings.use_categories else None

    def build(folder: Path) -> dict[str, Any]:
        torch.manual_seed(seed)
        task = DiversityKernelTask(dataset.train, len(dataset.items), categories, settings)
        history = fit(task, SCHEDULE, seed, context.device, folder / CHECKPOINT, "Diversity kernel")
        write_tensors(folder / KERNEL, {"vectors": task.vectors()})
        return {"rounds": history.rounds}

    depends = {
        "train": context.fingerprints.train,
        "categories": digest(categories),
        "kernel": settings,
        "training": SCHEDULE,
        "seed": seed,
    }
    return context.store.get(Stage("kernel", 1, depends), build)


def target_loss(context: Context) -> Loss:
    config, kernel = context.config, None
    if uses_sets(config):
        kernel = read_tensors(kernel_stage(context).path / KERNEL)["vectors"]
    dataset = context.dataset
    counts = np.bincount(dataset.train.items, minlength=len(dataset.items))
    return build_loss(config.loss, dataset.mask_history, kernel, config.dsl, counts)


def set_loss_depends(context: Context) -> dict[str, Any]:
    """What a training stage depends on beside `loss`: only the settings that its loss reads."""
    config = context.config
    if not uses_sets(config):
        return {}
    settings = asdict(config.dsl) | {"kernel": kernel_stage(context).key}
    if "+" not in config.loss.name:
        del settings["weight"]
    if not config.loss.name.endswith("cdsl"):
        del settings["previous"]
    return {"dsl": settings}
