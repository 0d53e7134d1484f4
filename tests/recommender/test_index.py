import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from dr4sr import Recommender, UserError
from dr4sr.config.schema import ModelConfig
from dr4sr.data.sequences import Sequences
from dr4sr.models.registry import build_model
from dr4sr.recommender import index
from dr4sr.recommender.index import ItemIndex

pytest.importorskip("faiss")


@pytest.mark.parametrize(("metric", "width"), [("dot", 16), ("distance", 16), ("distance", 7)])
def test_the_index_finds_nearly_all_of_the_exact_best(metric, width):
    torch.manual_seed(0)
    points = torch.randn(40, width)[torch.randint(40, (10_400,))] + torch.randn(10_400, width) / 2
    vectors, probes, queries = points.split([10_000, 200, 200])
    exact = queries @ vectors.T if metric == "dot" else -torch.cdist(queries, vectors).square()
    items, scores = ItemIndex(vectors, metric, probes).search(queries, 10)
    assert 0.94 < (items[:, :, None] == exact.topk(10)[1][:, None]).any(1).float().mean() < 1
    torch.testing.assert_close(scores, exact.gather(1, items), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("diversify", [None, "mmr"])
def test_lists_from_an_index_keep_every_rule(tiny_run, monkeypatch, diversify):
    monkeypatch.setattr(index, "_MOST_SPARES", 4)
    exact, indexed = (Recommender.load(tiny_run, index=on, diversify=diversify) for on in (0, 1))
    test, rng = exact.dataset.test, np.random.default_rng(0)
    histories = Sequences.concatenate([test.histories, Sequences.from_lists([[]])])
    users = np.append(test.users, -1)
    denied = Sequences.from_lists(exact.lists(histories, users, 2).items.tolist())
    for closed in (None, *(rng.random(len(exact.dataset.items)) < p for p in (0.02, 0.99))):
        ours, expected = (
            one.lists(histories, users, 5, closed, denied) for one in (indexed, exact)
        )
        np.testing.assert_allclose(ours.scores, expected.scores, atol=1e-5)
        assert (ours.items == expected.items)[expected.scores > -np.inf].mean() > 0.99


def test_an_index_spares_the_scoring_of_the_catalogue(tiny_run, monkeypatch):
    recommender = Recommender.load(tiny_run, index=True)
    monkeypatch.setattr(recommender.scorer, "score", None)
    assert len(recommender.recommend(list(recommender.dataset.items.ids[:3]), k=5)) == 5


def test_an_index_that_cannot_be_had_is_refused(tiny_run, monkeypatch):
    histories = Sequences.from_lists([[0, 1]])
    with pytest.raises(UserError, match="ranked exactly"):
        ItemIndex.of(build_model(ModelConfig("lrml"), 2, histories), histories)
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(UserError, match=r"dr4sr\[index\]"):
        Recommender.load(tiny_run, index=True)


def test_macos_ranks_exactly_and_never_loads_faiss(tiny_run, monkeypatch):
    monkeypatch.setattr(index, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(sys.modules, "faiss", None)
    indexed, exact = (Recommender.load(tiny_run, index=on) for on in (True, False))
    history = list(exact.dataset.items.ids[:3])
    assert indexed.recommend(history).equals(exact.recommend(history))
