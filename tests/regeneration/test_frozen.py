from collections import Counter

import numpy as np
import pytest

from dr4sr.config.schedule import Schedule
from dr4sr.data.examples import Examples
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences
from dr4sr.regeneration import frozen as frozen_module
from dr4sr.regeneration.frozen import freeze
from dr4sr.regeneration.mixture import Mixture
from dr4sr.regeneration.registry import SOURCES
from dr4sr.regeneration.source import SequenceSource, SourceData, TargetSource

HISTORIES = [[0, 1, 2, 3], [0, 1, 2], [4, 1], [2, 2, 2, 0, 1]]
AFRESH = {"original": 1, "test-thinned": 1, "test-guessed": 0.25}


class Thinned(SequenceSource):
    def __init__(self, data):
        self.originals = data.originals

    def draw(self, rng):
        whole = self.originals.sequences
        return UserSequences.of(
            whole.keep(rng.random(len(whole.items)) < 0.7), self.originals.users
        )


class Guessed(TargetSource):
    """Item 5 or 6 after every row, the last ones too, and in no order of rows."""

    def __init__(self, data):
        pass

    def targets(self, batch, rng):
        rows = rng.permutation(len(batch.sequences.items))
        return Examples(rows, rng.integers(5, 7, len(rows)), np.ones(len(rows), np.float32), rows)


@pytest.fixture(autouse=True)
def small_chunks_and_own_sources(monkeypatch):
    monkeypatch.setattr(frozen_module, "_CHUNK_ROWS", 6)
    monkeypatch.setitem(SOURCES, "test-thinned", Thinned)
    monkeypatch.setitem(SOURCES, "test-guessed", Guessed)


def mixture_of(shares):
    originals = UserSequences.of(Sequences.from_lists(HISTORIES), np.arange(len(HISTORIES)))
    data = SourceData(7, 0, 10, True, originals.sequences, originals)
    return Mixture(shares, {}, data, Schedule(batch_size=3))


def listed(sequences, users, examples, names):
    for row, target, weight, source in zip(*vars(examples).values(), strict=True):
        owner = sequences.owners[row]
        prefix = tuple(sequences.items[sequences.offsets[owner] : row + 1].tolist())
        yield (int(users[owner]), prefix, int(target), names[source]), float(weight)


def an_epoch(frozen):
    """What a model is trained on, as (user, prefix, target, source) with a weight."""
    batches = frozen.batches(np.random.default_rng(1))
    return [one for b in batches for one in listed(b.sequences, b.users, b.examples, frozen.names)]


def real_rows(weight):
    return {
        (user, tuple(items[:end]), items[end], "original"): weight
        for user, items in enumerate(HISTORIES)
        for end in range(1, len(items))
    }


@pytest.mark.parametrize("draws", [1, 2, 11])
def test_weighted_rows_are_the_mean_of_the_epochs_drawn(draws):
    mixture, expected = mixture_of(AFRESH), Counter()
    draw_examples = mixture.examples

    def recording(part, numbers, rng):
        examples = draw_examples(part, numbers, rng)
        for key, weight in listed(part.sequences, part.users, examples, mixture.names):
            expected[key] += weight / draws
        return examples

    mixture.examples = recording
    rows = an_epoch(freeze(mixture, "weighted", draws))
    assert len(rows) == len(expected)
    assert dict(rows) == pytest.approx(dict(expected))
    assert real_rows(0.75).items() <= dict(rows).items()


@pytest.mark.parametrize("form", ["weighted", "rows"])
def test_fixed_sequences_are_drawn_once_and_their_copies_merged(form):
    frozen = freeze(mixture_of({"original": 2}), form, draws=5)
    assert frozen.draws == 1
    assert sorted(an_epoch(frozen)) == sorted(real_rows(2).items())


def test_rows_are_whole_copies_in_proportion_to_weight():
    mixture, draws = mixture_of(AFRESH), 5
    ratios = []
    for seed in range(20):
        weights = dict(an_epoch(freeze(mixture, "weighted", draws, seed)))
        copies = dict(an_epoch(freeze(mixture, "rows", draws, seed)))
        assert copies.keys() <= weights.keys()
        assert all(count == int(count) >= 1 for count in copies.values())
        assert all(abs(copies.get(key, 0) - draws * one) < 1 for key, one in weights.items())
        ratios.append(sum(copies.values()) / sum(weights.values()) / draws)
    assert np.mean(ratios) == pytest.approx(1, abs=0.02)


def test_plain_sequences_leave_the_drawn_targets_out():
    mixture = mixture_of({"original": 1, "test-guessed": 0.25})
    frozen = freeze(mixture, "sequences", draws=100)
    assert frozen.pool.sequences.tolist() == HISTORIES
    assert dict(an_epoch(frozen)) == real_rows(1)
    assert len(freeze(mixture, "weighted").examples) > len(frozen.examples)


@pytest.mark.parametrize(("form", "scale"), [("weighted", 1), ("sequences", 1), ("rows", 8)])
def test_a_personalizer_weighs_each_example(form, scale):
    def weigh(batch):
        return (batch.sequences.items[batch.examples.rows] + 1).astype(np.float32) / 8

    frozen = freeze(mixture_of({"original": 1}), form, draws=8, weigh=weigh)
    assert dict(an_epoch(frozen)) == {key: scale * (key[1][-1] + 1) / 8 for key in real_rows(1)}


def test_a_sample_holds_its_sequences_own_examples():
    frozen = freeze(mixture_of({"original": 1}), "weighted")
    batch = frozen.sample(9, np.random.default_rng(0))
    rows = list(listed(batch.sequences, batch.users, batch.examples, frozen.names))
    assert len(batch) == 9 and len(rows) == sum(len(HISTORIES[user]) - 1 for user in batch.users)
    assert dict(rows).items() <= real_rows(1).items()
