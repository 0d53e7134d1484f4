"""Cross-entropy over the catalogue, exact or estimated from shared negatives."""

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Ints, spans
from dr4sr.losses.loss import Loss, Scores, Table
from dr4sr.losses.samplers import UNIFORM, Sampler
from dr4sr.nn.partition import EXCLUDED


class SoftmaxLoss(Loss):
    """With `samples`, a larger catalogue's normaliser is estimated from that many draws.

    A row's own targets enter the normaliser exactly, and the draws stand for all other items.
    With `mask_history`, the items of a row's prefix do not compete, as in the evaluation.
    """

    def __init__(
        self, samples: int | None = None, mask_history: bool = False, sampler: Sampler = UNIFORM
    ) -> None:
        super().__init__()
        self.samples, self.sampler = samples, sampler
        self.mask_history = mask_history
        # Each item's column, or -1. It is kept, so that a step's cost ignores the catalogue's size.
        self._columns = np.empty(0, np.int64)

    def _candidates(self, batch: Batch, table: Table) -> tuple[Ints, np.ndarray]:
        """Sorted items, and the log of how many of the catalogue's items each stands for."""
        if self.samples is None or self.samples >= len(table):
            return np.arange(len(table)), np.zeros(len(table), np.float32)
        drawn = np.sort(self.sampler.shared(batch, table, self.samples))
        items, first, counts = np.unique(drawn, return_index=True, return_counts=True)
        # Repeats stay as dead columns, which keeps the shape the same at every step.
        bias = np.full(self.samples, EXCLUDED, np.float32)
        bias[first] = np.log(counts * self.sampler.inverse_chances(items, table) / self.samples)
        return drawn, bias

    def _find(self, items: Ints) -> tuple[Ints, Ints]:
        """Which of `items` are candidates, and their columns."""
        columns = self._columns[items]
        found = np.flatnonzero(columns >= 0)
        return found, columns[found]

    def _excluded(self, batch: Batch, asked: Ints, candidates: Ints, item_count: int) -> Ints:
        """[2, cells]: the (`asked` row, candidate) cells of a row's targets and earlier items."""
        if len(self._columns) != item_count:
            self._columns = np.full(item_count, -1)
        self._columns[candidates] = np.searchsorted(candidates, candidates)
        rows, columns = self._find(batch.examples.targets)
        rows = np.searchsorted(asked, batch.examples.rows[rows])
        if self.mask_history:
            seen_at, seen = self._find(batch.sequences.items)
            first = np.searchsorted(asked, seen_at)
            last = seen_at + batch.sequences.remaining[seen_at]
            reach = np.searchsorted(asked, last, "right") - first
            rows = np.concatenate([rows, spans(first, reach)])
            columns = np.concatenate([columns, np.repeat(seen, reach)])
        self._columns[candidates] = -1
        return np.stack([rows, columns])

    def forward(self, queries: Tensor, batch: Batch, table: Table, similarity: Scores) -> Tensor:
        examples = batch.examples
        candidates, bias = self._candidates(batch, table)
        # Two sources may give a row the same target, which counts once in the normaliser.
        pairs, pair_of = np.unique(
            examples.rows * len(table) + examples.targets, return_inverse=True
        )
        # Only the rows with an example get logits. Of a shuffled prefix, that is the last alone.
        asked, row_of = np.unique(pairs // len(table), return_inverse=True)
        items = np.concatenate([pairs % len(table), candidates])
        cells = self._excluded(batch, asked, candidates, len(table))
        kept, rows, wanted, examples_pairs, excluded, offsets = batch.tensors(
            asked, row_of, items, pair_of, cells, bias
        )
        queries = queries.index_select(0, kept)
        targets, others = table(wanted).split([len(pairs), len(candidates)])
        positive = similarity.pairs(queries.index_select(0, rows), targets)
        rest = similarity.log_partition(
            queries, others, offsets.to(others.dtype), (excluded[0], excluded[1])
        )
        peak = rest.detach().scatter_reduce(0, rows, positive.detach(), "amax")
        total = (rest - peak).exp().index_add(0, rows, (positive - peak[rows]).exp())
        losses = (total.log() + peak).index_select(0, rows) - positive
        losses = losses.index_select(0, examples_pairs)
        if not self.sampler.orthogonality:
            return losses
        partners = batch.tensor(
            candidates[torch.randint(len(candidates), (len(losses), 1)).numpy()]
        )
        return self.sampler.regularised(losses, table, batch.targets, partners)
