"""Drawing items that a sequence does not hold."""

from collections.abc import Callable

import numpy as np
import torch

from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Ints

# A sequence can hold the whole catalogue, so redrawing has to end.
_MOST_REDRAWS = 20


def known_items(batch: Batch) -> tuple[Ints, Ints]:
    """Pairs of a sequence and one of its items or targets."""
    sequences, examples = batch.sequences, batch.examples
    owners = np.concatenate([sequences.owners, sequences.owners[examples.rows]])
    return owners, np.concatenate([sequences.items, examples.targets])


def negatives_outside(
    batch: Batch, item_count: int, count: int, draw: Callable[[int], Ints] | None = None
) -> Ints:
    """[examples, count] items from outside each example's sequence and its targets.

    They are uniform, unless `draw` gives them.
    """
    draw = draw or (lambda size: torch.randint(item_count, (size,)).numpy())
    owners, items = known_items(batch)
    known = np.sort(owners * item_count + items)
    base = np.repeat(batch.sequences.owners[batch.examples.rows] * item_count, count)
    drawn, pending = np.empty_like(base), np.arange(len(base))
    for _ in range(_MOST_REDRAWS):
        drawn[pending] = draw(len(pending))
        keys = base[pending] + drawn[pending]
        pending = pending[known[np.searchsorted(known, keys) % len(known)] == keys]
        if not len(pending):
            break
    return drawn.reshape(-1, count)
