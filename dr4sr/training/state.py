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
        order = [one.get("score", number) for number, one in enumerate(self.rounds)]
        return order.index(max(order))

    @property
    def rounds_since_best(self) -> int:
        return len(self.rounds) - 1 - self.best_round if self.rounds else 0


def save_checkpoint(path: Path, history: History, **groups: Mapping[str, Tensor]) -> None:
    tensors = {f"{name}/{key}": one for name, group in groups.items() for key, one in group.items()}
    text = bytearray(json.dumps(asdict(history)).encode())
    tensors["history"] = torch.frombuffer(text, dtype=torch.uint8)
    write_tensors(path, tensors | {"checksum": torch.tensor(_checksum(tensors))})
    note_time(path.parent)


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    total = 0
    for key, one in sorted(tensors.items()):
        total = zlib.crc32(f"{key}{one.dtype}{list(one.shape)}".encode(), total)
        raw = one.detach().cpu().reshape(-1).contiguous().view(torch.uint8)
        total = zlib.crc32(raw.numpy().data, total)
    return total


def load_checkpoint(path: Path) -> tuple[History, dict[str, dict[str, Tensor]]]:
    try:
        tensors = read_tensors(path)
        whole = tensors.pop("checksum").tolist() == _checksum(tensors)
    except (UserError, KeyError):
        whole = False
    if not whole:
        raise UserError(
            f"The checkpoint {path} is damaged. Delete it and give the same command again: "
            "that one training starts over, and finished stages are kept."
        )
    history = History(**json.loads(tensors.pop("history").numpy().tobytes()))
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        name, _, rest = key.partition("/")
        groups.setdefault(name, {})[rest] = tensor
    return history, groups
