"""The pairs of rows that attend to each other, in the layout that costs least for a batch.

Queries and keys are [rows, heads × d], and have been through `round_rows`. Both layouts offer:

- `dots(queries, keys)`: a score for each head of each pair;
- `softmax(scores)` and `logsumexp(scores)`: over each query's keys;
- `by_lag(table)`: the entry for how many rows a pair's key lies before its query;
- `masked(weights)`: weights that do not come from `softmax`, made ready for `sums`;
- `sums(weights, values)`: for each query, the weighted sum of its keys' values.
"""

import numpy as np
import torch

from dr4sr.data.sequences import Ints, Sequences
from dr4sr.nn.padded_pairs import PaddedPairs
from dr4sr.nn.rounding import rounded
from dr4sr.nn.sparse_pairs import SparsePairs

Pairs = SparsePairs | PaddedPairs

# On a CPU, a sparse pair costs about as much as this many padded cells.
_CELLS_PER_PAIR = 4
# And moving a row into its padded place and back costs about this many.
_PADDING_COST = 20
# A GPU pads, until that would take more memory than gathering each pair's query and key.
_CELLS_PER_PAIR_ON_GPU = 128


def pairs_among(sequences: Sequences, causal: bool, heads: int, device: torch.device) -> Pairs:
    """Each row with its own sequence, or with the part of it up to that row."""
    return pairs_across(sequences.owners, sequences, heads, device, causal)


def pairs_across(
    owners: Ints, keys: Sequences, heads: int, device: torch.device, causal: bool = False
) -> Pairs:
    """Query `i` with sequence `owners[i]` of `keys`. `owners` never falls."""
    counts = keys.positions + 1 if causal else keys.lengths[owners]
    cells = len(keys) * keys.lengths.max() * np.bincount(owners).max()
    rate = _CELLS_PER_PAIR if device.type == "cpu" else _CELLS_PER_PAIR_ON_GPU
    padding_pays = cells < rate * counts.sum() - _PADDING_COST * len(keys.items)
    if padding_pays or torch.compiler.is_exporting():
        return PaddedPairs(owners, keys, heads, device, causal)
    spare = np.zeros(rounded(len(owners)) - len(owners), np.int64)
    starts = np.concatenate([keys.offsets[owners], spare + len(keys.items)])
    return SparsePairs(starts, np.concatenate([counts, spare]), heads, device)
