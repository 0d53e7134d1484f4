"""Stand-ins for the mined and generated sequences: as many, but with nothing learned in them."""

import numpy as np

from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.regeneration.source import SourceData
from dr4sr.regeneration.sources.stored import Fixed


def _replaced_lengths(data: SourceData) -> Ints:
    return np.concatenate([data.patterns.lengths, data.generated.sequences.lengths])


class Duplicates(Fixed):
    """More copies of the originals."""

    needs = ("patterns", "generated")

    def __init__(self, data: SourceData) -> None:
        originals = data.originals
        order = np.random.default_rng(data.seed).permutation(len(originals))
        self.sequences = originals.take(np.resize(order, len(_replaced_lengths(data))))


class RandomSubsequences(Fixed):
    """Random subsequences of the originals, of the same lengths."""

    needs = ("patterns", "generated")

    def __init__(self, data: SourceData) -> None:
        rng = np.random.default_rng(data.seed)
        self.sequences = random_subsequences(data.originals, _replaced_lengths(data), rng)


def random_subsequences(
    originals: UserSequences, lengths: Ints, rng: np.random.Generator
) -> UserSequences:
    by_length = np.argsort(originals.sequences.lengths, kind="stable")
    available = originals.sequences.lengths[by_length]
    lengths = np.minimum(lengths, available[-1])
    long_enough = rng.integers(np.searchsorted(available, lengths), len(available))
    parents = originals.take(by_length[long_enough])
    whole = parents.sequences
    shuffled = np.argsort(whole.owners + rng.random(len(whole.items)))
    rows = np.sort(shuffled[whole.positions < lengths[whole.owners]])
    return parents.changed(Sequences.from_lengths(whole.items[rows], lengths))
