"""How far a training has come, and the checkpoint that lets it go on from there."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from dr4sr.artifacts.files import read_tensors, write_tensors
from dr4sr.artifacts.stopwatch import note_time
from dr4sr.config.schedule import Schedule
from dr4sr.errors import UserError


@dataclass
class History:
    steps: int = 0
    # The next batch to train on.
    epoch: int = 0
    batch: int = 0
    # For each round: its last `step`, its mean `loss` and, if there is one, its `score`.
    rounds: list[dict[str, float]] = field(default_factory=list)

    @property
    def best_round(self) -> int:
        """The first round with the top score or, without scores, the last round."""
        order = [figures.get("score", number) for number, figures in enumerate(self.rounds)]
        return order.index(max(order))

    @property
    def rounds_since_best(self) -> int:
        return len(self.rounds) - 1 - self.best_round if self.rounds else 0

    def converged(self, patience: int) -> bool:
        """False if the best score still rose by over 1% in the last `patience` rounds."""
        scores = [figures.get("score", 0) for figures in self.rounds]
        return max(scores) <= 1.01 * max(scores[:-patience], default=0)

    def finished(self, schedule: Schedule) -> bool:
        stale = self.rounds_since_best >= schedule.patience and self.steps >= schedule.warmup_steps
        return stale or len(self.rounds) >= schedule.max_rounds


@dataclass
class TrainingState:
    """The history, and the tensors of the task, its best round, its average and its optimizers."""

    history: History = field(default_factory=History)
    task: dict[str, Tensor] = field(default_factory=dict)
    best: dict[str, Tensor] = field(default_factory=dict)
    average: dict[str, Tensor] = field(default_factory=dict)
    optimizers: dict[str, Tensor] = field(default_factory=dict)


def save_checkpoint(path: Path, state: TrainingState) -> None:
    groups = {name: group for name, group in vars(state).items() if name != "history"}
    tensors = {f"{name}/{key}": x for name, group in groups.items() for key, x in group.items()}
    text = bytearray(json.dumps(asdict(state.history)).encode())
    tensors["history"] = torch.frombuffer(text, dtype=torch.uint8)
    write_tensors(path, tensors | {"checksum": torch.tensor(_checksum(tensors))})
    note_time(path.parent)


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    total = 0
    for key, tensor in sorted(tensors.items()):
        total = zlib.crc32(f"{key}{tensor.dtype}{list(tensor.shape)}".encode(), total)
        raw = tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8)
        total = zlib.crc32(raw.numpy().data, total)
    return total


def load_checkpoint(path: Path) -> TrainingState:
    try:
        tensors = read_tensors(path)
        whole = tensors.pop("checksum").tolist() == _checksum(tensors)
    except UserError, KeyError:
        whole = False
    if not whole:
        raise UserError(
            f"The checkpoint {path} is damaged. Delete it and give the same command again: "
            "that one training starts over, and finished stages are kept."
        )
    state = TrainingState(History(**json.loads(tensors.pop("history").numpy().tobytes())))
    for key, tensor in tensors.items():
        name, _, rest = key.partition("/")
        getattr(state, name)[rest] = tensor
    return state
