"""Pairing each sequence with patterns that it holds, by walking a trie of the patterns."""

from itertools import pairwise

import numpy as np
import pandas as pd

from dr4sr.config.schema import PairingConfig
from dr4sr.data.sequences import Ints, Sequences, spans
from dr4sr.data.windows import chunk_bounds, windows
from dr4sr.progress import progress

# In a dense log a sequence holds thousands of patterns. Only this many of each length are grown.
_MAX_GROWN = 256
_LOOKUPS_PER_CHUNK = 1 << 20


class _Trie:
    """Nodes below `base` are single items, and node `base + p` is pattern `p`."""

    def __init__(self, patterns: Sequences, base: int) -> None:
        self.base = base
        keys = np.empty(0, np.int64)
        for length in np.unique(patterns.lengths):
            self._edges = pd.Index(keys)
            starts = patterns.offsets[:-1][patterns.lengths == length]
            parents = patterns.items[starts]
            for place in range(1, length - 1):
                parents = self.child(parents, patterns.items[starts + place])
            keys = np.append(keys, parents * base + patterns.items[starts + length - 1])
        self._edges = pd.Index(keys)
        self.has_children = np.bincount(keys // base, minlength=base + len(keys)) > 0

    def child(self, nodes: Ints, items: Ints) -> Ints:
        """Less than `base` where there is none."""
        return self._edges.get_indexer(nodes * self.base + items) + self.base


def regenerator_sources(train: Sequences, config: PairingConfig) -> tuple[Sequences, Ints]:
    """The sequences that the regenerator reads, and the user of each."""
    return windows(train, config.max_length, config.long_histories == "last")


def pair(
    sequences: Sequences, patterns: Sequences, limit: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Up to `limit` random patterns for each sequence that holds them, at any distance.

    `patterns` are as `mine` gives them. Returns the indices of each pair's sequence and pattern.
    """
    base = int(max(sequences.items.max(initial=0), patterns.items.max(initial=0))) + 1
    trie = _Trie(patterns, base)
    found = [np.empty((2, 0), np.int64)]
    with progress("Pairing", len(sequences)) as report:
        for low, high in pairwise(chunk_bounds(sequences.lengths**2, _LOOKUPS_PER_CHUNK)):
            owners, held = _matches(sequences.take(slice(low, high)), trie, rng)
            chosen = _at_most(limit, owners, rng)
            found.append(np.stack([owners[chosen] + low, held[chosen]]))
            report(int(high))
    sources, targets = np.concatenate(found, axis=1)
    return sources, targets


def _matches(sequences: Sequences, trie: _Trie, rng: np.random.Generator) -> tuple[Ints, Ints]:
    remaining, found = sequences.remaining, [np.empty((2, 0), np.int64)]
    ends, nodes = np.arange(len(sequences.items)), sequences.items
    while len(ends):
        growing = np.flatnonzero(trie.has_children[nodes])
        growing = growing[_at_most(_MAX_GROWN, sequences.owners[ends[growing]], rng)]
        room = remaining[ends[growing]]
        ends = spans(ends[growing] + 1, room)
        nodes = trie.child(np.repeat(nodes[growing], room), sequences.items[ends])
        ends, nodes = ends[nodes >= trie.base], nodes[nodes >= trie.base]
        # Of several matches of one pattern, the one that ends first leaves the most to grow into.
        order = np.argsort(ends, kind="stable")
        keys = sequences.owners[ends[order]] * len(trie.has_children) + nodes[order]
        earliest = order[np.unique(keys, return_index=True)[1]]
        ends, nodes = ends[earliest], nodes[earliest]
        found.append(np.stack([sequences.owners[ends], nodes - trie.base]))
    owners, held = np.concatenate(found, axis=1)
    return owners, held


def _at_most(limit: int, owners: Ints, rng: np.random.Generator) -> Ints:
    """The indices of up to `limit` random entries of each owner, in order of owner."""
    order = np.argsort(owners + rng.random(len(owners)))
    counts = np.bincount(owners)
    return order[spans(np.zeros_like(counts), counts) < limit]
