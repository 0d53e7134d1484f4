"""Whether an item that a user already has can be recommended again."""

import numpy as np

from dr4sr.data.sequences import Sequences

# Below this share, repeats are too rare to pay for the places that seen items take in a list.
ALLOW_FROM = 0.01


def count_repeats(sequences: Sequences) -> int:
    """The rows whose item came earlier in the same sequence."""
    keys = sequences.owners * (sequences.items.max(initial=0) + 1) + sequences.items
    keys.sort()
    return int(np.count_nonzero(keys[1:] == keys[:-1]))


def settle_masking(train: Sequences, repeats: str) -> tuple[bool, str]:
    """Whether to mask the history, and a sentence that says why."""
    steps = len(train.items) - int(np.count_nonzero(train.lengths))
    share = count_repeats(train) / max(steps, 1)
    mask = share < ALLOW_FROM if repeats == "auto" else repeats == "mask"
    choice = "is never recommended again" if mask else "can be recommended again"
    return mask, (
        f"An item in a user's history {choice} (data.repeats={repeats}): "
        f"{share:.1%} of the next items in the training data are repeats."
    )
