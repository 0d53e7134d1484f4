"""How far a training has come, and the checkpoint that lets it go on from there."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from dr4sr.artifacts.files import read_tensors, write_tensors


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
        order = [one.get("score", number) for number, one in enumerate(self.rounds)]
        return order.index(max(order))

    @property
    def rounds_since_best(self) -> int:
        return len(self.rounds) - 1 - self.best_round if self.rounds else 0


def save_checkpoint(path: Path, history: History, **groups: Mapping[str, Tensor]) -> None:
    tensors = {f"{name}/{key}": one for name, group in groups.items() for key, one in group.items()}
    text = bytearray(json.dumps(asdict(history)).encode())
    write_tensors(path, tensors | {"history": torch.frombuffer(text, dtype=torch.uint8)})


def load_checkpoint(path: Path) -> tuple[History, dict[str, dict[str, Tensor]]]:
    tensors = read_tensors(path)
    history = History(**json.loads(tensors.pop("history").numpy().tobytes()))
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        name, _, rest = key.partition("/")
        groups.setdefault(name, {})[rest] = tensor
    return history, groups
