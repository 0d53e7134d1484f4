"""MRMN (Zhou et al., 2019): LRML with a relation and a margin for each type of event."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from dr4sr.config.bounds import Count, NonNegative
from dr4sr.data.batch import Batch
from dr4sr.data.dataset import SideData
from dr4sr.data.filters import event_kind
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.errors import UserError
from dr4sr.models.metric.relations import Relational
from dr4sr.models.metric.users import UserModel
from dr4sr.models.model import ItemTable

_MAX_TYPES = 32


def margins_and_target(side: SideData, given: Mapping[str, float]) -> tuple[list[float], int]:
    """Rarer feedback is taken as stronger, and the target type as the strongest.

    The factors of the margin rise evenly to 1 in that order, apart from those `given`.
    """
    if side.events is None:
        if given:
            raise UserError(
                "model.args.margins needs a column of event types. Name it with --event."
            )
        return [1.0], 0
    count = len(side.event_types)
    if count > _MAX_TYPES:
        raise UserError(
            f"mrmn takes up to {_MAX_TYPES} event types, and this log has {count:,}. Check that "
            "--event names the right column, or choose some with data.keep_events."
        )
    counts = np.bincount(side.events, minlength=count)
    # A type that training never sees cannot be the one to rank by.
    frequency = np.where(counts > 0, counts, counts.max() + 1)
    if side.target_event is not None:
        frequency[event_kind(side.event_types, side.target_event)] = 0
    order = np.argsort(-frequency, kind="stable")
    margins = (np.argsort(order) + 1) / count
    for name, factor in given.items():
        margins[event_kind(side.event_types, name)] = factor
    return margins.tolist(), int(order[-1])


class MRMN(UserModel):
    """Without event types, it is LRML."""

    similarity: Relational

    def __init__(
        self,
        item_count: int,
        histories: Sequences,
        width: int,
        max_length: int,
        side_data: SideData,
        memories: Count = 20,
        margins: dict[str, NonNegative] | None = None,
        squared: bool = False,
    ) -> None:
        factors, target = margins_and_target(side_data, margins or {})
        similarity = Relational(width, memories, squared=squared, margins=factors, ranked=target)
        super().__init__(item_count, len(histories), width, max_length, similarity)
        pairs = histories.owners * item_count + histories.items
        order = np.argsort(pairs, kind="stable")
        self._pairs = pairs[order]
        self._events = None if side_data.events is None else side_data.events[order]

    def draw_types(self, batch: Batch) -> Ints:
        """[T]: the type of a random training event of the user with each row's next item.

        So every event is drawn once an epoch on average, whichever source cut or reordered the
        sequence. A row with no such event has the target type.
        """
        types = np.full(len(batch.sequences.items), self.similarity.ranked)
        if self._events is None or batch.users is None:
            return types
        rows, first = np.unique(batch.examples.rows, return_index=True)
        users = batch.users[batch.sequences.owners[rows]]
        pairs = users * self.item_count + batch.examples.targets[first]
        low, high = np.searchsorted(self._pairs, [pairs, pairs + 1])
        drawn = low + torch.randint(1 << 62, (len(rows),)).numpy() % np.maximum(high - low, 1)
        types[rows[high > low]] = self._events[drawn[high > low]]
        return types

    def similarity_queries(self, states: Tensor, batch: Batch, table: ItemTable) -> Tensor:
        return self.similarity.typed_queries(states, batch.tensor(self.draw_types(batch)))
