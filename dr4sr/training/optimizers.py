"""The optimisers of a task, and their state as plain tensors."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from dr4sr.config.schedule import Schedule
from dr4sr.ranks import world_size
from dr4sr.training.task import Task

_LAZY_FROM_ROWS = 50_000


def choose_updates(embedding: nn.Embedding, schedule: Schedule) -> None:
    """Update a large table lazily. DDP reduces dense gradients alone."""
    large = embedding.num_embeddings >= _LAZY_FROM_ROWS and world_size() == 1
    embedding.sparse = large if schedule.embedding_updates == "auto" else False
    embedding.sparse |= schedule.embedding_updates == "lazy"


def lazy_tables(module: nn.Module) -> list[nn.Embedding]:
    return [part for part in module.modules() if isinstance(part, nn.Embedding) and part.sparse]


def dense_parameters(module: nn.Module) -> list[nn.Parameter]:
    lazy = {id(table.weight) for table in lazy_tables(module)}
    return [parameter for parameter in module.parameters() if id(parameter) not in lazy]


def build_optimizers(task: Task[Any], schedule: Schedule) -> list[Optimizer]:
    """Sparse embeddings get lazy updates, whose cost does not grow with the catalogue."""
    sparse = [table.weight for table in lazy_tables(task)]
    dense = [parameter for parameter in dense_parameters(task) if parameter.requires_grad]
    weight_decay = task.weight_decay if schedule.weight_decay is None else schedule.weight_decay
    rate, betas = schedule.learning_rate, (0.9, schedule.beta2)
    optimizers: list[Optimizer] = []
    if schedule.optimizer == "adagrad":
        # Decay would touch every row, so lazy embeddings have none, as under Adam.
        decayed: dict[str, Any] = {"params": dense, "weight_decay": weight_decay}
        return [torch.optim.Adagrad([decayed, {"params": sparse}], rate)]
    if dense:
        fused = not any(parameter.is_complex() for parameter in dense)
        optimizers.append(
            torch.optim.Adam(dense, rate, betas, weight_decay=weight_decay, fused=fused)
        )
    if sparse:
        optimizers.append(torch.optim.SparseAdam(sparse, rate, betas))
    return optimizers


def learning_rate_factor(schedule: Schedule, step: int, total: int) -> float:
    """For the step that follows `step` finished ones, of at most `total`."""
    if step < schedule.warmup_steps:
        return (step + 1) / schedule.warmup_steps
    done = min((step - schedule.warmup_steps) / max(total - schedule.warmup_steps, 1), 1)
    factors = {"constant": 1, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}
    return factors[schedule.decay]


def optimizer_tensors(optimizers: list[Optimizer]) -> dict[str, Tensor]:
    return {
        f"{number}.{parameter}.{name}": torch.as_tensor(value)
        for number, optimizer in enumerate(optimizers)
        for parameter, state in optimizer.state_dict()["state"].items()
        for name, value in state.items()
    }


def restore_optimizers(optimizers: list[Optimizer], tensors: Mapping[str, Tensor]) -> None:
    states = [optimizer.state_dict() for optimizer in optimizers]
    for key, value in tensors.items():
        number, parameter, name = key.split(".")
        # SparseAdam counts its steps in a Python integer.
        restored = int(value) if value.dtype == torch.int64 else value
        states[int(number)]["state"].setdefault(int(parameter), {})[name] = restored
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict(state)
