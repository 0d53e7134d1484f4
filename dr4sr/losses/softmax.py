"""Cross-entropy over the catalogue, exact or estimated from shared negatives."""

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Ints, spans
from dr4sr.losses.loss import Loss, Scores, Table
from dr4sr.nn.partition import EXCLUDED


class SoftmaxLoss(Loss):
    """With `samples`, a larger catalogue's normaliser is estimated from that many draws.

    A row's own targets enter the normaliser exactly, and the draws stand for all other items.
    With `mask_history`, the items of a row's prefix do not compete, as in the evaluation.
    """

    def __init__(self, samples: int | None = None, mask_history: bool = False) -> None:
        super().__init__()
        self.samples = samples
        self.mask_history = mask_history

    def _candidates(self, item_count: int) -> tuple[Ints, np.ndarray]:
        """Sorted items, and the log of how many of the catalogue's items each stands for."""
        if self.samples is None or self.samples >= item_count:
            return np.arange(item_count), np.zeros(item_count, np.float32)
        drawn = np.sort(torch.randint(item_count, (self.samples,)).numpy())
        _, first, counts = np.unique(drawn, return_index=True, return_counts=True)
        # Repeats stay as dead columns, which keeps the shape the same at every step.
        bias = np.full(self.samples, EXCLUDED, np.float32)
        bias[first] = np.log(counts * item_count / self.samples)
        return drawn, bias

    def _excluded(self, batch: Batch, candidates: Ints) -> tuple[Ints, Ints]:
        """The (row, candidate) cells that hold one of the row's targets or earlier items."""
        rows, columns = _find(batch.examples.targets, candidates)
        rows = batch.examples.rows[rows]
        if self.mask_history:
            seen_at, seen = _find(batch.sequences.items, candidates)
            reach = batch.sequences.remaining[seen_at] + 1
            rows = np.concatenate([rows, spans(seen_at, reach)])
            columns = np.concatenate([columns, np.repeat(seen, reach)])
        return rows, columns

    def forward(self, queries: Tensor, batch: Batch, table: Table, similarity: Scores) -> Tensor:
        examples = batch.examples
        candidates, bias = self._candidates(len(table))
        # Two sources may give a row the same target, which counts once in the normaliser.
        pairs, pair_of = np.unique(
            examples.rows * len(table) + examples.targets, return_inverse=True
        )
        rows = batch.tensor(pairs // len(table))
        vectors = table(batch.tensor(np.concatenate([pairs % len(table), candidates])))
        targets, others = vectors.split([len(pairs), len(candidates)])
        positive = similarity.pairs(queries.index_select(0, rows), targets)
        cell_rows, cell_columns = self._excluded(batch, candidates)
        cells = (batch.tensor(cell_rows), batch.tensor(cell_columns))
        rest = similarity.log_partition(queries, others, batch.tensor(bias).to(others.dtype), cells)
        peak = rest.detach().scatter_reduce(0, rows, positive.detach(), "amax")
        total = (rest - peak).exp().index_add(0, rows, (positive - peak[rows]).exp())
        losses = (total.log() + peak).index_select(0, rows) - positive
        return losses.index_select(0, batch.tensor(pair_of))


def _find(items: Ints, candidates: Ints) -> tuple[Ints, Ints]:
    """Which of `items` are among the sorted `candidates`, and their first place there."""
    places = np.searchsorted(candidates, items) % len(candidates)
    found = np.flatnonzero(candidates[places] == items)
    return found, places[found]
