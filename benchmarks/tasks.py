"""Each built-in network's task, outside a run."""

import torch

from dr4sr.config.load import for_variant
from dr4sr.losses.registry import build_loss
from dr4sr.models.model import Model
from dr4sr.models.registry import MODELS, model_class
from dr4sr.stages.train import TaskSettings

# MELT starts from another training.
NETWORKS = [name for name in MODELS if issubclass(model_class(name), Model) and name != "melt"]


def task_of(dataset, config, variant="original"):
    """A loss that needs a learned kernel gets a random one."""
    config, variant = for_variant(config, variant)
    task = TaskSettings.of(config, variant).build(config.model, dataset)
    if "dsl" in config.loss.name:
        kernel = torch.nn.functional.normalize(torch.randn(len(dataset.items), 64))
        task.criterion = build_loss(config.loss, dataset.mask_history, kernel, config.dsl)
    return task
