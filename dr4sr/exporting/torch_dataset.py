"""A `packed` export as a torch Dataset, for a training loop of your own."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from dr4sr.artifacts.files import check_format, read_table, read_versioned
from dr4sr.data.provenance import from_arrow
from dr4sr.data.sequences import Ints, Sequences, spans
from dr4sr.errors import UserError
from dr4sr.exporting.destination import MANIFEST


class PaddedBatch(NamedTuple):
    """Padding is on the right: `padding_id` among the inputs, and a weight of 0 elsewhere."""

    # [sequences, length]
    inputs: Tensor
    # [sequences, length, targets], for the prefix that ends at each position.
    targets: Tensor
    weights: Tensor


class TrainingSet(Dataset[int]):
    """Use it as `DataLoader(data, 256, shuffle=True, collate_fn=data.collate)`.

    `items` has the id of each item's number, and `padding_id` is one past the last number.
    `lengths` has each sequence's, for a sampler that batches similar lengths.
    """

    def __init__(self, folder: Path) -> None:
        table, items = (read_table(folder / f"{name}.parquet") for name in ("train", "items"))
        self._folder, self._sequences = folder, from_arrow(table["items"])
        self._targets = from_arrow(table["targets"])
        self._positions, self._weights = (
            table[name].combine_chunks().flatten().to_numpy() for name in ("positions", "weights")
        )
        self.items: list[str] = items.filter(items["known"])["item"].to_pylist()
        self.padding_id = len(self.items)
        self.lengths: Ints = self._positions[self._targets.offsets[1:] - 1].astype(np.int64) + 1

    @classmethod
    def load(cls, path: str | Path) -> TrainingSet:
        """Open the folder that `dr4sr export --format packed` wrote."""
        manifest = Path(path).expanduser() / MANIFEST
        version, facts = read_versioned(manifest) if manifest.is_file() else (1, {})
        check_format(manifest, version, 1)
        if facts.get("layout") != "packed":
            raise UserError(
                f"{path} is no packed export. Make one: dr4sr export RUN --format packed --to DIR."
            )
        return cls(manifest.parent)

    def __len__(self) -> int:
        return len(self._sequences)

    def __getitem__(self, index: int) -> int:
        """A sequence's number. `collate` looks up all those of a batch at once."""
        return range(len(self))[index]

    def collate(self, indices: Sequence[int]) -> PaddedBatch:
        """The padded inputs, targets and weights of some sequences."""
        members = np.asarray(indices)
        inputs = self._padded(
            self._sequences.cut(self._sequences.offsets[members], self.lengths[members])
        )
        counts = self._targets.lengths[members]
        examples = spans(self._targets.offsets[members], counts)
        cells = (
            np.repeat(np.arange(len(members)), counts) * inputs.shape[1] + self._positions[examples]
        )
        places = np.arange(len(cells)) - np.searchsorted(cells, cells)
        shape = inputs.numel(), places.max() + 1
        targets, weights = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        targets[cells, places] = self._targets.items[examples]
        weights[cells, places] = self._weights[examples]
        return PaddedBatch(
            inputs, *(torch.from_numpy(x).view(*inputs.shape, -1) for x in (targets, weights))
        )

    def held_out(self, split: str, max_length: int = 50) -> tuple[Tensor, Tensor]:
        """The padded histories of `validation` or `test`, in the export's order, and their targets.

        A target that training never saw has a number from `padding_id` on.
        """
        if not (path := self._folder / f"{split}.parquet").is_file() or split not in (
            "validation",
            "test",
        ):
            raise UserError(f"This export has no held-out set {split!r}.")
        table = read_table(path)
        histories = self._padded(from_arrow(table["prefix"]).tail(max_length))
        return histories, torch.tensor(table["target"].to_numpy())

    def _padded(self, sequences: Sequences) -> Tensor:
        padded = np.full((len(sequences), sequences.lengths.max()), self.padding_id)
        padded[sequences.owners, sequences.positions] = sequences.items
        return torch.from_numpy(padded)


def soft_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean loss of `logits` [..., items] against `targets` [..., targets]."""
    log_chances = logits.log_softmax(-1).gather(-1, targets).masked_fill(weights == 0, 0)
    return -(log_chances * weights).sum() / weights.sum()
