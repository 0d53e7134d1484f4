import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import dr4sr
from dr4sr import Recommender, UnknownItems, UserError
from dr4sr.data.vocabulary import Vocabulary
from dr4sr.evaluation.metrics import DEPTH, MISS
from dr4sr.models.registry import MODELS
from dr4sr.models.sasrec import SASRec
from dr4sr.recommender import recommender as module
from dr4sr.recommender.candidates import top_candidates
from dr4sr.recommender.stored_run import StoredRun


@pytest.fixture(scope="module")
def recommender(tiny_run):
    return Recommender.load(tiny_run)


@pytest.fixture(scope="module")
def ids(recommender):
    return recommender.dataset.items.ids.tolist()


def within_depth(ranks):
    return np.where(ranks <= DEPTH, ranks, MISS)


def ranks_from_lists(recommender, split):
    items, users = recommender.dataset.items, recommender.dataset.users.decode(split.users)
    histories = {user: items.decode(split.histories[n]) for n, user in enumerate(users)}
    table = recommender.recommend(histories, k=DEPTH)
    places = dict(zip(zip(table["user"], table["item"], strict=True), table["rank"], strict=True))
    return [places.get(pair, MISS) for pair in zip(users, items.decode(split.targets), strict=True)]


@pytest.mark.parametrize("variant", [None, "dr4sr+"])
def test_lists_give_the_ranks_that_the_evaluator_stored(tiny_run, variant):
    run, recommender = StoredRun(tiny_run), Recommender.load(tiny_run, variant)
    stored = within_depth(run.model(variant).stage.ranks("test"))
    assert recommender.variant == (variant or run.variant)
    assert (stored < MISS).sum() > 5
    assert ranks_from_lists(recommender, run.dataset.test) == stored.tolist()


@pytest.mark.parametrize(
    "model", ["fmlp", "rules", "popularity", "mf", "cml", "lrml", "transcf", "mrmn"]
)
def test_other_models_give_their_stored_ranks_too(tiny_log, tiny_recipe, tmp_path, model):
    settings = {"training.max_rounds": 1}
    dr4sr.train(
        tiny_log, "original", config=tiny_recipe, out=tmp_path, model=model, settings=settings
    )
    run = StoredRun(tmp_path)
    stored = within_depth(run.model().stage.ranks("test"))
    listed = np.array(ranks_from_lists(Recommender.load(tmp_path), run.dataset.test))
    # Counts can tie, and the evaluator puts a target last among its equals.
    assert (listed <= stored).all()
    assert (listed == stored).mean() > (0.8 if model in ("rules", "popularity") else 0.999)
    assert (stored < MISS).any()


def test_every_form_of_history_gives_the_same_list(recommender, ids, tmp_path):
    history = ids[5:9]
    log = pd.DataFrame({"user": "new", "item": history[::-1], "time": [4, 3, 2, 1]})
    log.to_csv(tmp_path / "log.csv", index=False)
    forms = [
        [history],
        iter([tuple(history)]),
        np.array(history),
        pd.Series(history),
        pd.Series({"new": history}),
        {"new": [f" {one} " for one in history]},
        log,
        tmp_path / "log.csv",
    ]
    expected = recommender.recommend(history, k=5)
    assert expected["rank"].tolist() == [1, 2, 3, 4, 5]
    for form in forms:
        table = recommender.recommend(form, k=5)
        pd.testing.assert_frame_equal(table.drop(columns="user"), expected.drop(columns="user"))
    renamed = recommender.recommend(log.rename(columns={"item": "ware"}), k=5, item="ware")
    assert renamed["item"].tolist() == expected["item"].tolist()


def test_a_known_user_reaches_the_model(recommender, ids, monkeypatch):
    seen, encode = [], recommender.scorer.encode
    monkeypatch.setattr(recommender.scorer, "encode", lambda h, u: seen.append(u) or encode(h, u))
    recommender.recommend({"new": ids[:1], recommender.dataset.users.ids[5]: ids[:2]})
    recommender.recommend(ids[:1])
    assert (seen[0].tolist(), seen[1]) == ([-1, 5], None)


def test_numbers_stand_for_the_ids_that_they_spell(recommender):
    numbered = Vocabulary(map(str, range(len(recommender.dataset.items))))
    other = Recommender(
        recommender.scorer, replace(recommender.dataset, items=numbered), recommender.config, ""
    )
    assert other.recommend([7, np.int32(8), 9.0]).equals(other.recommend(["7", "8", "9"]))
    with pytest.warns(UnknownItems, match="007"):
        other.recommend(["007"])


def test_unknown_items_are_reported_and_an_empty_history_gets_popular_items(recommender, ids):
    with pytest.warns(UnknownItems) as caught:
        table = recommender.recommend([[ids[0], "x", "x"], ["y"], [], [ids[0]]], k=3, deny=["z"])
    assert caught[0].message.items == ["x", "y", "z"]
    lists = table.groupby("user")["item"].agg(list)
    counts = pd.Series(recommender.dataset.items.decode(recommender.dataset.train.items))
    popular = counts.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    assert lists[0] == lists[3]
    assert lists[1] == lists[2] == popular.index[:3].tolist()
    facts = table.groupby("user")[["unknown", "popular"]].first()
    assert facts.to_dict("list") == {"unknown": [2, 1, 0, 0], "popular": [False, True, True, False]}
    assert recommender.recommend([], k=3)["item"].tolist() == lists[2]
    assert recommender.recommend({}).empty


@pytest.mark.parametrize("length", [0, 2])
def test_allow_and_deny_only_remove_items_from_the_ranking(recommender, ids, length):
    history, allow, deny = ids[:length], ids[::3], ids[::2]
    ranking = recommender.recommend(history, k=10**9)["item"]
    kept = [one for one in ranking if one in allow and one not in deny]
    assert recommender.recommend(history, 10**9, set(allow), deny)["item"].tolist() == kept
    assert recommender.recommend(history, allow=[]).empty


@pytest.mark.parametrize("masked", [True, False])
def test_the_whole_history_is_masked_if_the_run_masked_it(recommender, ids, masked):
    dataset = replace(recommender.dataset, mask_history=masked)
    other = Recommender(recommender.scorer, dataset, recommender.config, "")
    history = ids[: recommender.config.model.max_length + 5]
    listed = set(other.recommend(history, k=len(ids))["item"])
    assert listed == set(ids) - set(history if masked else [])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"histories": [None]}, "text or a whole number"),
        ({"histories": [1.5]}, "text or a whole number"),
        ({"histories": [["a"], "b"]}, "list of item ids"),
        ({"histories": {"a", "b"}}, "list of item ids"),
        ({"histories": [], "k": 0}, "k must"),
        ({"histories": [], "deny": "abc"}, "deny must be a list"),
        ({"histories": [], "item": "sku"}, "Only a log"),
    ],
)
def test_bad_arguments_name_their_cause(recommender, arguments, cause):
    with pytest.raises(UserError, match=cause):
        recommender.recommend(**arguments)


def test_streaming_holds_one_part_at_a_time(recommender, ids, monkeypatch):
    monkeypatch.setattr(module, "_SLOTS_PER_TABLE", 5000)
    histories, k = [[ids[n % len(ids)]] for n in range(4000)], 100
    next(recommender.stream(histories[:1]))
    tracemalloc.start()
    rows = sum(len(part) for part in recommender.stream(histories, k))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == len(histories) * k
    assert peak < rows * 4
    whole = recommender.recommend(histories[:120], k)
    assert whole["user"].tolist() == np.repeat(np.arange(120), k).tolist()
    assert whole["item"][-k:].tolist() == recommender.recommend(histories[119], k)["item"].tolist()


@pytest.mark.parametrize("count", [1, 4, 12, 20])
def test_top_candidates_equal_a_stable_sort(count):
    values = [0.0, 1.0, 2.0, 3.0, -np.inf, np.inf, np.nan]
    scores = np.random.default_rng(count).choice(values, (50, 12))
    items, best = top_candidates(torch.tensor(scores), count)
    for row, found, found_scores in zip(scores, items, best, strict=True):
        expected = sorted(np.flatnonzero(np.isfinite(row)), key=lambda item: -row[item])[:count]
        assert found[found_scores > -np.inf].tolist() == expected
        assert found_scores[: len(expected)].tolist() == row[expected].tolist()


def test_a_refitted_model_is_loaded_when_asked_for(tiny_run, ids, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    with pytest.raises(UserError, match="--refit"):
        Recommender.load(run, refitted=True)
    before = Recommender.load(run, "original").recommend(ids[:2])
    dr4sr.export(run, "parquet", tmp_path / "out", variant="original", refit=True)
    refitted = Recommender.load(run, "original", refitted=True)
    assert not refitted.recommend(ids[:2]).equals(before)
    assert len(refitted.dataset.train.items) == len(refitted.dataset.whole.items)
    assert Recommender.load(run, "original").recommend(ids[:2]).equals(before)


def test_a_run_opens_when_a_later_release_has_other_defaults(
    tiny_run, recommender, ids, monkeypatch
):
    class Later(SASRec):
        def __init__(
            self, width: int, max_length: int, layers=3, heads=4, hidden=8, dropout=0.1, future=0
        ):
            super().__init__(width, max_length, layers, heads, hidden, dropout)

    monkeypatch.setitem(MODELS, "sasrec", Later)
    assert Recommender.load(tiny_run).recommend(ids[:2]).equals(recommender.recommend(ids[:2]))
