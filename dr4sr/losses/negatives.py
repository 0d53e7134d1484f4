"""Drawing items that a sequence does not hold."""

import numpy as np
import torch

from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Ints

# A sequence can hold the whole catalogue, so redrawing has to end.
_MOST_REDRAWS = 20


def negatives_outside(batch: Batch, item_count: int, count: int) -> Ints:
    """[examples, count] uniform items from outside each example's sequence and its targets."""
    sequences, examples = batch.sequences, batch.examples
    base = sequences.owners[examples.rows] * item_count
    known = np.concatenate(
        [sequences.owners * item_count + sequences.items, base + examples.targets]
    )
    known.sort()
    base = np.repeat(base, count)
    drawn, pending = np.empty_like(base), np.arange(len(base))
    for _ in range(_MOST_REDRAWS):
        drawn[pending] = torch.randint(item_count, (len(pending),)).numpy()
        keys = base[pending] + drawn[pending]
        pending = pending[known[np.searchsorted(known, keys) % len(known)] == keys]
        if not len(pending):
            break
    return drawn.reshape(-1, count)
