from collections import Counter

import numpy as np
import pytest

from dr4sr.config.schedule import Schedule
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences
from dr4sr.regeneration.mixture import Mixture
from dr4sr.regeneration.registry import SOURCES
from dr4sr.regeneration.source import SourceData

ITEMS = 14
LISTS = [np.random.default_rng(n).permutation(ITEMS)[: 2 + n % 7].tolist() for n in range(30)]
ORIGINALS = UserSequences.of(Sequences.from_lists(LISTS), np.arange(len(LISTS)))
PREFIXES = [one[: end + 1] for one in LISTS for end in range(len(one))]


def data(mask_history=True):
    return SourceData(ITEMS, 0, 20, mask_history, ORIGINALS.sequences, ORIGINALS)


def slow_counts(window, decay, backward):
    counts = np.zeros((ITEMS, ITEMS))
    for one in LISTS:
        for i, first in enumerate(one):
            for distance, second in enumerate(one[i + 1 : i + 1 + window], 1):
                counts[first, second] += distance**-decay
                counts[second, first] += backward * distance**-decay
    return counts


@pytest.mark.parametrize("mask_history", [True, False])
def test_drawn_targets_follow_their_formula(mask_history):
    settings = {"window": 3, "decay": 0.5, "backward": 0.3}
    source = SOURCES["drawn"](
        data(mask_history),
        draws=100,
        recent=4,
        recency=1,
        sharpness=2,
        levelling=0.5,
        **settings,
    )
    counts, expected = slow_counts(**settings), np.zeros((len(PREFIXES), ITEMS))
    counts /= counts.sum(1, keepdims=True) ** 0.5
    for row, prefix in enumerate(PREFIXES):
        votes = sum(counts[item] / age for age, item in enumerate(prefix[::-1][:4], 1))
        if mask_history:
            votes[prefix] = 0
        expected[row] = votes**2 / (votes**2).sum()
    drawn, found = source.targets(ORIGINALS, np.random.default_rng(0)), np.zeros_like(expected)
    np.add.at(found, (drawn.rows, drawn.targets), drawn.weights)
    np.testing.assert_allclose(found, expected, atol=0.0101)
    assert not found[expected == 0].any()


def test_an_item_votes_for_its_largest_followers_alone():
    source = SOURCES["drawn"](data(False), followers=3, window=10, decay=1, backward=0, levelling=0)
    votes = source.votes(Sequences.from_lists([[item] for item in range(ITEMS)])).toarray()
    assert ((votes > 0).sum(1) == 3).all()
    expected = np.sort(slow_counts(10, 1, 0))[:, -3:]
    np.testing.assert_allclose(np.sort(votes)[:, -3:], expected, rtol=2e-3)


def test_counting_in_blocks_gives_the_same_votes(monkeypatch):
    whole = SOURCES["drawn"](data()).votes(ORIGINALS.sequences)
    monkeypatch.setattr("dr4sr.teacher.neighbours._PAIRS_PER_BLOCK", 20)
    in_blocks = SOURCES["drawn"](data()).votes(ORIGINALS.sequences)
    np.testing.assert_array_equal(in_blocks.toarray(), whole.toarray())


def test_a_prefix_with_nothing_left_to_draw_gets_no_target():
    everything = UserSequences.of(Sequences.from_lists([list(range(ITEMS))]))
    drawn = SOURCES["drawn"](data()).targets(everything, np.random.default_rng(0))
    assert 0 in drawn.rows
    assert ITEMS - 1 not in drawn.rows


def test_shares_divide_each_position_between_real_and_drawn_targets():
    mixture = Mixture({"original": 1, "drawn": 0.25}, {}, data(), Schedule())
    rng = np.random.default_rng(0)
    examples = mixture.examples(*mixture.draw(rng), rng)
    weights = dict(zip(mixture.names, np.bincount(examples.sources, examples.weights), strict=True))
    assert weights["original"] == pytest.approx(0.75 * (len(PREFIXES) - len(LISTS)))
    assert weights["drawn"] == pytest.approx(0.25 * len(PREFIXES))


def test_a_fractional_share_takes_a_part_of_a_pass():
    mixture = Mixture({"original": 1.5}, {}, data(), Schedule())
    copies = Counter(mixture.draw(np.random.default_rng(0))[0].users.tolist())
    assert Counter(copies.values()) == {1: 15, 2: 15}


def draws(name, **settings):
    source, rng = SOURCES[name](data(), **settings), np.random.default_rng(0)
    for drawn in (source.draw(rng) for _ in range(20)):
        yield from zip(drawn.sequences.tolist(), (LISTS[u] for u in drawn.users), strict=True)


def test_thinned_copies_drop_their_share_and_swap_some_neighbours():
    pairs = list(draws("thinned", drop=0.3))
    assert all(len(set(copy)) == len(copy) and set(copy) <= set(whole) for copy, whole in pairs)
    kept = sum(len(copy) for copy, _ in pairs) / sum(len(whole) for _, whole in pairs)
    assert kept == pytest.approx(0.7, abs=0.03)
    assert any(copy != sorted(copy, key=whole.index) for copy, whole in pairs)
    assert all(copy == sorted(copy, key=one.index) for copy, one in draws("thinned", jitter=0))


def test_windows_are_runs_of_neighbours():
    starts = set()
    for window, whole in draws("windows"):
        start = whole.index(window[0])
        starts.add(start)
        assert len(window) >= 2
        assert window == whole[start : start + len(window)]
    assert len(starts) > 3


def test_repeated_sequences_are_whole_copies_that_fit():
    pairs = list(draws("repeated"))
    assert all(one == whole * (len(one) // len(whole)) and len(one) <= 21 for one, whole in pairs)
    assert max(len(one) for one, _ in pairs) == 21


def test_shuffled_prefixes_give_each_example_once_and_part_a_sequences_prefixes():
    mixture = Mixture({"original": 1}, {}, data(), Schedule(batch_size=8, shuffle="prefixes"))
    batches = list(mixture.batches(np.random.default_rng(0)))
    found = [
        (user, *prefix, target)
        for batch in batches
        for user, prefix, target in zip(
            batch.users, batch.sequences.tolist(), batch.examples.targets, strict=True
        )
    ]
    expected = [
        (u, *items[:end]) for u, items in enumerate(LISTS) for end in range(2, len(items) + 1)
    ]
    assert sorted(found) == sorted(expected)
    assert {len(batch) for batch in batches[:-1]} == {8}
    assert np.mean([len(set(batch.users)) for batch in batches[:-1]]) > 6
