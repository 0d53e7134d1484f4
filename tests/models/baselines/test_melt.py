import numpy as np
import pytest
import torch

from dr4sr.data.sequences import Sequences
from dr4sr.models.baselines.melt import MELT, Contexts, Head
from dr4sr.models.model import Model

LISTS = [[0, 1, 2, 3, 4], [0, 5], [1, 0], [6, 0], [2, 7]]
TRAIN = Sequences.from_lists(LISTS)


def melt(train=TRAIN, **arguments):
    torch.manual_seed(0)
    arguments = {"head_users": 0.2, "head_items": 0.2, "curriculum_rounds": 4} | arguments
    return MELT(9, train, 4, 6, dropout=0, **arguments)


def contexts_of(item):
    runs = [run for one in LISTS for run in (one, one[::-1])]
    return [run[: run.index(item) + 1] for run in runs if item in run]


def plain(model, lists):
    return Model.encode(model, Sequences.from_lists(lists))


def test_the_head_and_its_curriculum():
    head, rng = Head(np.array([0, 1, 9, 2, 2, 5, 1, 3, 1, 1, 2]), 0.3), np.random.default_rng(0)
    assert head.threshold == 2
    for progress, expected in [(0, {7: 0, 5: 0.5, 2: 1}), (1, {7: 1, 5: 0.75**0.5, 2: 0})]:
        members, weights = head.draw(1, progress, rng)
        assert dict(zip(members, weights.tolist(), strict=True)) == pytest.approx(expected)


def test_drawn_contexts_are_prefixes_and_reversed_suffixes():
    contexts, rng, seen = Contexts(TRAIN, 9, 6), np.random.default_rng(0), set()
    for _ in range(40):
        drawn, counts = contexts.draw(np.array([5, 2]), 3, rng)
        assert [one[-1] for one in drawn.tolist()] == [5] * counts[0] + [2] * counts[1]
        assert 1 <= counts.min() <= counts.max() <= 3
        seen.update(map(tuple, drawn.tolist()))
    assert seen == set(map(tuple, contexts_of(5) + contexts_of(2)))


def test_the_first_round_fits_the_maps_to_the_head():
    model, head = melt(head_items=0.4), [0, 1, 2]
    assert model.head_items.members.tolist() == head
    embeddings = model.items.weight[head].detach().clone()
    means = torch.stack([plain(model, contexts_of(item)).mean(0) for item in head])
    model.before_round(0)
    # Five unknowns for each output can fit three items exactly, but for the ridge.
    torch.testing.assert_close(model.item_map(means), embeddings, atol=5e-4, rtol=0)
    torch.testing.assert_close(model.items.weight[head], embeddings)
    torch.testing.assert_close(model.encode(TRAIN), plain(model, LISTS))


@pytest.mark.parametrize("share", [1, 0.25])
def test_a_later_round_moves_the_tail_items_to_what_their_contexts_give(share):
    model = melt(item_share=share)
    expected = model.items.weight.detach().clone()
    for item in range(1, 8):  # Item 0 is the head, and item 8 has no context.
        given = model.item_map(plain(model, contexts_of(item)).mean(0))
        expected[item] = (1 - share) * expected[item] + share * given
    model.before_round(1)
    torch.testing.assert_close(model.items.weight, expected)
    assert model.training


@pytest.mark.parametrize("share", [1, 0.25])
def test_only_tail_users_get_the_user_map(share):
    model = melt(user_share=share)
    head, tail = plain(model, LISTS[:2])
    expected = torch.stack([head, tail + share * model.user_map(tail)])
    torch.testing.assert_close(model.encode(Sequences.from_lists(LISTS[:2])), expected)


def test_the_branches_equal_their_formulas(monkeypatch):
    model, drawn = melt(), contexts_of(0)[:2]
    model.round = 1
    drawing = Sequences.from_lists(drawn), np.array([2])
    monkeypatch.setattr(model.contexts, "draw", lambda *_: drawing)
    for_users, for_items = model.branches(1, np.random.default_rng(0))
    weight = np.sin(np.pi / 2 * (1 / 4 + 1))  # Each is the largest of its head.
    whole, recent = plain(model, [LISTS[0], LISTS[0][-1:]])
    torch.testing.assert_close(for_users, weight * (model.user_map(recent) - whole).square().mean())
    states = plain(model, drawn)
    guess = model.item_map((states + model.user_map(states)).mean(0))
    torch.testing.assert_close(for_items, weight * (guess - model.items.weight[0]).square().mean())


def test_a_log_without_a_head_has_no_branch_loss_and_keeps_its_embeddings():
    model = melt(Sequences.from_lists([[0, 1], [2, 3]]))
    embeddings = model.items.weight.detach().clone()
    model.before_round(0)
    torch.testing.assert_close(model.items.weight, embeddings)
    assert model.branches(1, np.random.default_rng(0)) == (0, 0)
