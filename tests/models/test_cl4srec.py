from collections import Counter

import numpy as np
import pytest
import torch

from dr4sr.config.schema import ModelConfig
from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Sequences
from dr4sr.models import cl4srec
from dr4sr.models.registry import build_model
from dr4sr.models.views import draw_views
from tests import padded

ORIGINAL = Sequences.from_lists([[0, 1, 2], [3, 4], [5], [1, 2, 3, 4]])
BATCH = Batch(Sequences.from_lists([[6, 7, 8], [9], [7, 9]]))


def contrastive(**args):
    return build_model(ModelConfig("cl4srec", 4, 6, args={"dropout": 0, **args}), 10, ORIGINAL)


def test_each_view_is_one_crop_mask_or_shuffle():
    whole = list(range(10))
    sequences = Sequences.from_lists([whole] * 900)
    views, masked = draw_views(sequences, 0.2, 0.7, 0.4, np.random.default_rng(0))
    kinds, starts, hidden_at, moved_at = Counter(), set(), set(), set()
    for view, hidden in zip(views.tolist(), np.split(masked, views.offsets[1:-1]), strict=True):
        if hidden.any():
            assert (view, hidden.sum()) == (whole, 7)
            hidden_at.add(tuple(hidden))
        elif len(view) < 10:
            assert view == [view[0], view[0] + 1]
            starts.add(view[0])
        else:
            moved = [place for place in whole if view[place] != place]
            assert sorted(view) == whole
            assert not moved or moved[-1] - moved[0] < 4
            moved_at.update(moved)
        kinds[hidden.any(), len(view)] += 1
    assert sorted(kinds.values()) == pytest.approx([300] * 3, abs=45)
    assert (starts, moved_at) == (set(range(9)), set(whole))
    assert len(hidden_at) > 90


def test_no_view_is_empty():
    views, _ = draw_views(Sequences.from_lists([[1]] * 30), 0, 1, 1, np.random.default_rng(0))
    assert views.tolist() == [[1]] * 30


def test_the_penalty_equals_info_nce_view_by_view(monkeypatch):
    views = [[6, 7, 8], [9], [7], [7, 9]]
    masked = np.array([0, 1, 0, 0, 0, 1, 0], bool)
    monkeypatch.setattr(cl4srec, "draw_views", lambda *_: (Sequences.from_lists(views), masked))
    model = padded.scrambled(contrastive(views="regenerated", weight=0.3, temperature=2))
    hidden, means = iter(masked), []
    for view in views:
        x = [model.mask_vector if next(hidden) else model.items.weight[item] for item in view]
        means.append(model.encoder(torch.stack(x), Batch(Sequences.from_lists([view]))).mean(0))
    odds = [[(one @ other / 2).exp() for other in means] for one in means]
    losses = [-(row[(n + 2) % 4] / (sum(row) - row[n])).log() for n, row in enumerate(odds)]
    variables = [model.items.weight, model.mask_vector]
    padded.assert_same_function(
        model.penalty(BATCH, model.table()), 0.3 * sum(losses) / 4, variables
    )


def test_the_chosen_data_gives_the_views():
    rng = np.random.default_rng(0)
    assert contrastive(views="regenerated").contrasted(BATCH, rng).tolist() == [[6, 7, 8], [7, 9]]
    assert sorted(contrastive().contrasted(BATCH, rng).tolist()) == [
        [0, 1, 2],
        [1, 2, 3, 4],
        [3, 4],
    ]


def test_a_batch_with_nothing_to_contrast_costs_nothing():
    model = contrastive(views="regenerated")
    assert model.penalty(Batch(Sequences.from_lists([[1], [2]])), model.table()) == 0
