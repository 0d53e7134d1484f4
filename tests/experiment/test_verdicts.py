"""Made-up logs on which a careless evaluation misleads. Each has a known right answer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dr4sr
from dr4sr import Recommender, StoredRun, UserError
from dr4sr.cli.main import main
from dr4sr.experiment import variants

LOGS = Path(__file__).with_name("verdicts")
SMALL = {"model.width": 16, "model.args": {"layers": 1, "hidden": 16}, "training.batch_events": 300}
SMALL |= {"training.learning_rate": 0.02, "training.warmup_steps": 20, "training.round_steps": 30}
SMALL |= {"training.max_rounds": 6, "run.refit": False}


@pytest.fixture
def run(tmp_path):
    def quickly(log, variants="original", settings=(), **options):
        log = LOGS / log if isinstance(log, str) else log
        settings = ({} if "model" in options else SMALL) | dict(settings)
        return dr4sr.run(
            log, preset="quick", variants=variants, settings=settings, out=tmp_path, **options
        )

    return quickly


def first_item(result, history):
    return Recommender.load(result["run"]).recommend(history, k=1)["item"][0]


def test_one_basket_a_user_is_refused(run):
    with pytest.raises(UserError, match=r"two different times.*data\.ties"):
        run("sorted-baskets.csv")


@pytest.mark.parametrize("split", ["time", "leave-one-out"])
def test_sorted_baskets_of_random_items_score_at_chance(run, split):
    log = pd.read_csv(LOGS / "sorted-baskets.csv")
    log["user_id"] = log["user_id"].str[1:].astype(int) // 5
    # Several baskets now share a user, so an item may come again.
    result = run(log, settings={"data.split": split, "data.repeats": "mask"})
    assert "On new items the model is no better than chance" in result["summary"]
    assert result["variants"]["original"]["test"]["ndcg@20"] < 0.05


def test_a_file_from_newest_to_oldest_is_learned_forwards(run):
    assert first_item(run("newest-first.csv"), ["i50"]) == "i51"


def test_a_score_that_is_all_repeats_is_called_so(run):
    result = run("view-then-buy.csv")
    lines, slices = result["summary"].splitlines(), result["slices"]
    assert "recent" in lines[0] and ("loses to" in lines[0] or "does not beat" in lines[0])
    assert "On new items the model is no better than chance" in result["summary"]
    assert (
        slices["repeat"]["original"]["ndcg@20"] > 0.9 and slices["repeat"]["recent"]["ndcg@20"] == 1
    )
    assert slices["new"]["original"]["ndcg@20"] < 0.05
    assert "give 9" in result["summary"]


def test_a_model_that_does_not_beat_popularity_is_not_praised(run):
    result = run("popularity-only.csv", "drawn")
    first = result["summary"].splitlines()[0]
    assert "popularity" in first and ("loses to" in first or "does not beat" in first)
    assert "The model does not beat the baseline" in Path(result["report"]).read_text()


def test_losing_most_rows_stops_the_run_and_an_accepted_loss_is_printed(run, capsys):
    with pytest.raises(UserError, match=r"302 have no time.*data\.max_missing"):
        run("mostly-no-time.csv")
    run("mostly-no-time.csv", model="rules", settings={"data.max_missing": 1})
    said = capsys.readouterr().err
    assert said.index("Left out 302 rows: no time") < said.index("Plan:")


def test_what_is_served_has_seen_all_the_data(run, capsys):
    result = run("new-best-seller.csv", settings={"run.refit": None})
    assert first_item(result, []) == "NEW"
    served, evaluated = (Recommender.load(result["run"], refitted=flag) for flag in (None, False))
    assert len(served.dataset.train.items) == 502 > len(evaluated.dataset.train.items)
    with pytest.raises(SystemExit, match="0"):
        main(["recommend", result["run"], "--history", "i3", "--no-refitted"])
    assert f"{evaluated.recommend(['i3'])['score'][0]:.4f}" in capsys.readouterr().out
    dr4sr.promote(result["run"], "recent")
    assert len(Recommender.load(result["run"]).dataset.train.items) == 502


@pytest.mark.parametrize("items", [30, 5000])
def test_one_user_cannot_take_over(run, items):
    log, rng = pd.read_csv(LOGS / "small-shop.csv"), np.random.default_rng(0)
    bot = {
        "user_id": "bot",
        "item_id": np.char.add("i", rng.integers(items, size=200_000).astype(str)),
    }
    times = rng.uniform(log["timestamp"].min(), log["timestamp"].max() + 10**6, 200_000).astype(int)
    alone = run(log)
    result = run(pd.concat([log, pd.DataFrame(bot | {"timestamp": times, "event": "view"})]))
    assert "'bot'" in result["summary"]
    assert StoredRun(result["run"]).dataset.mask_history
    assert result["split"]["test"] == alone["split"]["test"]
    assert result["split"]["train"] < 1.1 * alone["split"]["train"]
    scores = [found["variants"]["original"]["test"]["ndcg@20"] for found in (result, alone)]
    assert scores[0] == pytest.approx(scores[1], abs=0.08)


def test_a_training_that_was_cut_short_gives_no_verdict(run):
    result = run(
        "newest-first.csv", "drawn", {"training.max_rounds": 2, "training.round_steps": 10}
    )
    assert result["comparisons"]["drawn"]["verdict"] == "not converged"
    assert "not converged" in result["summary"] and "helped" not in result["summary"]
    assert "--set training.max_rounds=6" in Path(result["report"]).read_text()


@pytest.mark.parametrize(("seeds", "expected"), [(None, [3, 3, 1]), (2, [2, 2, 2])])
def test_seeds_are_added_until_the_verdict_is_settled_unless_they_are_given(
    run, monkeypatch, seeds, expected
):
    monkeypatch.setattr(
        variants, "is_settled", lambda ours, theirs, _: len(ours) == len(theirs) == 3
    )
    settings = {
        "run.max_seeds": 5,
        "training.patience": 1,
        "training.round_steps": 10,
    }
    result = run("small-shop.csv", "thinned,windows", settings, seeds=seeds)
    trained = StoredRun(result["run"]).record.trained
    assert sorted(map(len, trained.values()), reverse=True) == expected
    assert len(trained["original"]) == len(trained[result["chosen"]]) == result["seeds"]
    by_seed = [
        StoredRun(result["run"]).model("original", s).stage.summary["test"]
        for s in trained["original"]
    ]
    deviation = np.std([figures["ndcg@20"] for figures in by_seed], ddof=1)
    assert result["variants"]["original"]["deviation"]["test"]["ndcg@20"] == pytest.approx(
        deviation
    )


def test_each_variant_gets_the_same_search_and_keeps_its_best_trial(run):
    result = run(
        "newest-first.csv",
        "thinned",
        {"run.dropouts": [0.95, 0.9], "run.refit": True, "training.max_rounds": 3},
        seeds=1,
    )
    stored = StoredRun(result["run"])
    for name in ("original", "thinned"):
        model = stored.model(name)
        trials = {
            stage.depends["model"]["args"]["dropout"]: stage.summary["validation"]["ndcg@20"]
            for stage in stored.store.search("train")
            if stage.depends["task"] == model.stage.depends["task"]
        }
        assert {0.95, 0.9} <= trials.keys()
        assert float(model.config.model.args["dropout"]) == max(trials, key=trials.get) < 0.95
    refitted = stored.refitted(stored.model()).stage
    assert refitted.depends["model"] == stored.model().stage.depends["model"]


def test_any_metric_can_be_reported_and_can_decide(run):
    settings = {"evaluation.decide_by": "MRR@3"}
    result = run("small-shop.csv", "thinned", settings, metrics="recall@25,mrr@50", seeds=1)
    stored = StoredRun(result["run"])
    stage, test = stored.model("original").stage, result["variants"]["original"]["test"]
    table = pd.read_parquet(stage.path / "test.parquet")
    assert table["user"].tolist() == stored.dataset.test.users.tolist()
    ranks = table["rank"].fillna(np.inf)
    expected = [(ranks <= 25).mean(), (1 / ranks).mean(), ((ranks <= 3) / ranks).mean()]
    assert test == pytest.approx(dict(zip(["recall@25", "mrr@50", "mrr@3"], expected, strict=True)))
    assert result["comparisons"]["thinned"]["metric"] == "mrr@3"
    best = stage.summary["rounds"][stage.summary["best_round"]]["score"]
    assert best == pytest.approx(result["variants"]["original"]["validation"]["mrr@3"])
    for metric, cause in (("ndgc@5", "Did you mean 'ndcg'"), ("ndcg", "cut-off")):
        with pytest.raises(UserError, match=cause):
            run("small-shop.csv", metrics=metric)
