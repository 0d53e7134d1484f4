from collections import Counter

import numpy as np
import pytest
import torch

from dr4sr.config.schema import ModelConfig
from dr4sr.data.dataset import HeldOut, SideData
from dr4sr.data.sequences import Sequences
from dr4sr.evaluation.ranking import Validation
from dr4sr.models.baselines.blend import Blend
from dr4sr.models.baselines.popularity import Popularity
from dr4sr.models.baselines.recent import Recent
from dr4sr.models.baselines.rules import Rules
from dr4sr.models.registry import build_model

ITEMS = 15
RNG = np.random.default_rng(0)
TRAIN = Sequences.from_lists([RNG.integers(13, size=n).tolist() for n in [1, 2, 9, 5, 12, 3]])
HISTORIES = Sequences.from_lists([[0], [14], [3, 3, 4], [1, 2, 5, 7, 8, 9]])


def fitted(kind, **settings):
    trained, loaded = kind(ITEMS, **settings), kind(ITEMS, **settings)
    trained.fit(TRAIN)
    loaded.load_state_dict(trained.state_dict())
    return loaded


def scores(scorer, items=None):
    return scorer.score(scorer.encode(HISTORIES), items)


def blend(weight):
    torch.manual_seed(0)
    blended = Blend(ITEMS, build_model(ModelConfig(width=4), ITEMS).eval())
    blended.load_state_dict(fitted(Rules).state_dict() | {"weight": torch.tensor(weight)})
    return blended


def test_popularity_counts_occurrences():
    counts = Counter(TRAIN.items.tolist())
    assert scores(fitted(Popularity)).tolist() == [[counts[item] for item in range(ITEMS)]] * 4


def test_rules_equal_counting_by_hand():
    counts = np.bincount(TRAIN.items, minlength=ITEMS)
    expected = np.tile(1e-3 * counts / counts.max(), (len(HISTORIES), 1))
    for row, history in enumerate(HISTORIES.tolist()):
        for age, item in enumerate(history[::-1][:3]):
            for sequence in TRAIN.tolist():
                for at in np.flatnonzero(np.equal(sequence, item)):
                    for distance, later in enumerate(sequence[at + 1 : at + 5], 1):
                        expected[row, later] += 0.5**age / distance**2
    rules = fitted(Rules, window=4, decay=2.0, recent=3, recency=0.5)
    np.testing.assert_allclose(scores(rules), expected, rtol=1e-5)


@torch.no_grad()
def test_a_blend_adds_the_root_of_the_rules():
    mixed = blend(3.0)
    votes = scores(mixed.rules) - scores(mixed.rules)[1]  # No rule starts at item 14.
    expected = scores(mixed.base) + 3 * votes.sqrt()
    torch.testing.assert_close(scores(mixed), expected, atol=1e-4, rtol=0)
    assert torch.equal(scores(blend(0.0)), scores(mixed.base))


@pytest.mark.parametrize("scorer", [fitted(Popularity), fitted(Rules), blend(2.0)])
@torch.no_grad()
def test_some_items_score_as_they_do_among_all(scorer):
    items = torch.tensor([7, 0, 14, 7, 3])
    scores(scorer).zero_()  # The evaluator writes into what it is given.
    assert scores(scorer).any()
    torch.testing.assert_close(scores(scorer, items), scores(scorer)[:, items])


def test_recent_lists_the_history_backwards_and_then_by_popularity():
    recent, counts = (
        fitted(Recent, side_data=SideData(later_items=2)),
        Counter(TRAIN.items.tolist()),
    )
    histories = Sequences.from_lists([[3, 16, 4, 3], [0]])
    table = recent.score(recent.encode(histories))
    for row, own in zip(table, ([3, 4, 16], [0]), strict=True):
        others = sorted(set(range(ITEMS + 2)) - set(own), key=lambda item: (-counts[item], item))
        assert row.argsort(descending=True, stable=True).tolist() == own + others
    items = torch.tensor([16, 0, 3, 16])
    torch.testing.assert_close(recent.score(recent.encode(histories), items), table[:, items])


def test_popularity_follows_a_trend_if_validation_shows_one():
    train = Sequences.from_lists([[0] * 80 + [1] * 20])
    for target in (0, 1):
        model = Popularity(2, train, SideData(times=np.arange(100)))
        model.fit(train)
        held_out = HeldOut(np.array([0]), Sequences.from_lists([[0]]), np.array([target]))
        half_life = model.tune(Validation(held_out, False))["half_life"]
        assert model.counts.argmax() == target
        weights = 0.5 ** (np.arange(100)[::-1] / 100 / half_life)
        assert model.counts.tolist() == pytest.approx([weights[:80].sum(), weights[80:].sum()])
