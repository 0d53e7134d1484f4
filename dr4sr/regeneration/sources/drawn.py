"""The teacher's fixed-vote case: targets drawn afresh at each step, from counts of nearby pairs."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from dr4sr.config.bounds import Bounds, Count, NonNegative, Share
from dr4sr.data.examples import Examples
from dr4sr.data.pair_counts import pair_counts
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences, offsets_of, spans
from dr4sr.regeneration.source import SourceData, TargetSource
from dr4sr.teacher.neighbours import largest_of, rows_by_item
from dr4sr.teacher.network import SHARPNESS

Few = Annotated[int, Bounds(1, 100)]
_VETO = -1e30


class DrawnTargets(TargetSource):
    """The `recent` items of a prefix vote for the items that were seen near them.

    An item's votes are its `followers` largest pair counts, over `age ** recency`. A pair in the
    reverse order counts `backward` times as much, and `levelling` of 1 gives rare and popular
    items the same say. Targets are drawn in proportion to their summed
    votes to the power `sharpness`, which favours those that several of the items agree on.
    """

    def __init__(
        self,
        data: SourceData,
        draws: Few = 3,
        window: Few = 10,
        decay: NonNegative = 0.5,
        backward: NonNegative = 0.15,
        followers: Count = 32,
        levelling: Share = 0.5,
        recent: Few = 10,
        recency: NonNegative = 1.0,
        sharpness: Annotated[float, Bounds(0.1, 8)] = SHARPNESS,
    ) -> None:
        rng = np.random.default_rng(data.seed)
        blocks = _counts_by_block(data, window, decay, backward)
        votes = csr_array(sum(largest_of(block, followers, rng) for block in blocks))
        totals = np.repeat(votes.sum(1), np.diff(votes.indptr))
        votes.data /= totals**levelling
        # Below the votes, each item's veto of itself.
        vetoes = _VETO * eye_array(data.item_count, dtype=np.float32)
        self._table = csr_array(vstack([votes, vetoes]))
        self._mask_history = data.mask_history
        self.draws, self.recent, self.recency, self.sharpness = draws, recent, recency, sharpness

    def votes(self, sequences: Sequences) -> csr_array:
        """[rows, items], negative for an item that the prefix holds and that cannot come again."""
        item_count, index = self._table.shape[1], self._table.indices.dtype
        voters = np.minimum(sequences.positions + 1, self.recent)
        counts = voters + (sequences.positions + 1) * self._mask_history
        rows = np.repeat(np.arange(len(counts)), counts)
        ages = spans(np.zeros_like(counts), counts)
        vetoing = ages >= voters[rows]
        ages -= vetoing * voters[rows]
        weights = ((1.0 + ages) ** -self.recency).astype(np.float32)
        weights[vetoing] = 1
        # With wider indices than the table's, SciPy would copy the table at each call.
        columns = (sequences.items[rows - ages] + vetoing * item_count).astype(index)
        parts = weights, columns, offsets_of(counts).astype(index)
        return csr_array(parts, (len(counts), 2 * item_count)) @ self._table

    def targets(self, batch: UserSequences, rng: np.random.Generator) -> Examples:
        votes = self.votes(batch.sequences)
        chances = np.maximum(votes.data, 0) ** np.float32(self.sharpness)
        rows = np.flatnonzero(np.diff(votes.indptr))
        totals = np.add.reduceat(chances, votes.indptr[rows])
        chances /= np.repeat(np.where(totals > 0, totals, 1), np.diff(votes.indptr)[rows])
        rows, running = rows[totals > 0], np.append(0, np.cumsum(chances, dtype=float))
        low, high = running[votes.indptr[rows], None], running[votes.indptr[rows + 1], None]
        # Evenly spaced draws cover a row's distribution with the least noise.
        spaced = (np.arange(self.draws) + rng.uniform(1e-6, 1 - 1e-6, low.shape)) / self.draws
        cells = np.searchsorted(running, (low + spaced * (high - low)).ravel(), "right") - 1
        rows = np.repeat(rows, self.draws)
        weights = np.full(len(rows), 1 / self.draws, np.float32)
        return Examples(rows, votes.indices[cells].astype(np.int64), weights, np.zeros_like(rows))


def _counts_by_block(
    data: SourceData, window: int, decay: float, backward: float
) -> Iterator[csr_array]:
    """Some voters' rows at a time."""
    histories, item_count = data.histories, data.item_count
    for starts in rows_by_item(histories, item_count, window):
        after, before = (
            pair_counts(histories, item_count, window, decay, starts, back)
            for back in (False, True)
        )
        yield after + backward * before
