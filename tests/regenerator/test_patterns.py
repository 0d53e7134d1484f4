import os
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dr4sr.config.data import DataConfig
from dr4sr.data.load import load_dataset
from dr4sr.data.sequences import Sequences
from dr4sr.regenerator.mining import mine
from dr4sr.regenerator.pairing import pair

logs = st.lists(st.lists(st.integers(0, 4), min_size=1, max_size=9), min_size=1, max_size=7)
seeded = settings(max_examples=60, derandomize=True, database=None, deadline=None)


def subsequences(items, longest):
    return {one for length in range(2, longest + 1) for one in combinations(items, length)}


def brute_force(lists, alpha, beta):
    support = Counter()
    for items in lists:
        windows = (items[start : start + alpha] for start in range(len(items)))
        support.update(set().union(*(subsequences(window, alpha) for window in windows)))
    frequent = [list(pattern) for pattern, count in support.items() if count >= beta]
    return sorted(frequent, key=lambda pattern: (len(pattern), pattern))


def test_the_worked_example():
    patterns = mine(Sequences.from_lists([[1, 2, 3, 4, 5], [1, 2, 3]]), alpha=3, beta=2)
    assert patterns.tolist() == [[1, 2], [1, 3], [2, 3], [1, 2, 3]]


@seeded
@given(logs, st.integers(2, 6), st.integers(1, 3))
def test_mining_equals_brute_force(lists, alpha, beta):
    patterns = mine(Sequences.from_lists(lists), alpha, beta)
    assert patterns.tolist() == brute_force(lists, alpha, beta)


def test_mining_in_chunks_equals_brute_force():
    # With the widest window, a chunk holds about two thousand rows.
    lists = np.random.default_rng(0).integers(30, size=(1200, 4)).tolist()
    assert mine(Sequences.from_lists(lists), 10, 2).tolist() == brute_force(lists, 10, 2)


@seeded
@given(logs, st.integers(2, 4), st.sampled_from([1, 3, 1000]))
def test_pairing_equals_brute_force(lists, alpha, limit):
    sequences = Sequences.from_lists(lists)
    patterns = mine(sequences, alpha, 2)
    sources, targets = pair(sequences, patterns, limit, np.random.default_rng(0))
    for source, items in enumerate(lists):
        held = subsequences(items, alpha) & set(map(tuple, patterns.tolist()))
        paired = [tuple(patterns[target]) for target in targets[sources == source]]
        assert set(paired) <= held
        assert len(set(paired)) == len(paired) == min(limit, len(held))


def test_pairing_draws_evenly_from_the_patterns_held():
    sequences = Sequences.from_lists([[0, 1, 2, 3]] * 2000)
    patterns = mine(sequences, 4, 2)
    counts = np.bincount(pair(sequences, patterns, 3, np.random.default_rng(0))[1])
    assert counts == pytest.approx([2000 * 3 / 11] * 11, rel=0.15)


@pytest.mark.skipif("DR4SR_DATA" not in os.environ, reason="needs the benchmarks in DR4SR_DATA")
@pytest.mark.parametrize(
    ("name", "wide", "narrow", "by_length"),
    [
        ("toys", 19_726, 9_948, [18_041, 1_549, 128, 8]),
        ("beauty", 40_664, 16_784, [28_108, 10_210, 2_091, 255]),
        ("sports", 21_999, 11_721, None),
        ("yelp", 26_717, 11_169, None),
    ],
)
def test_benchmark_counts_equal_those_of_seq2pat(name, wide, narrow, by_length):
    train = load_dataset(name, DataConfig()).train
    patterns = mine(train, 5, 2)
    assert (len(patterns), len(mine(train, 3, 2))) == (wide, narrow)
    if by_length:
        assert np.bincount(patterns.lengths)[2:].tolist() == by_length
