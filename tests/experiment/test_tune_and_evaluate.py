import shutil
import warnings

import pandas as pd
import pytest

import dr4sr
from dr4sr.config.load import load_config
from dr4sr.config.space import Range, parse_space

SPACE = "training: {learning_rate: {low: 1e-3, high: 0.1, log: true}}\nmodel.args.layers: [1, 2]\n"


def test_tune_gives_equal_trials_resumes_and_tests_once(tiny_log, tiny_recipe, tmp_path):
    (space := tmp_path / "space.yaml").write_text(SPACE)
    run = tmp_path / "run"
    options = {
        "config": tiny_recipe,
        "variants": "thinned",
        "out": run,
        "settings": {"run.baselines": []},
    }
    first = dr4sr.tune(tiny_log, space, 3, **options)
    stages = set(run.glob("stages/train-*"))
    assert (len(stages), sum((stage / "test.parquet").exists() for stage in stages)) == (8, 2)
    for name, found in first["tuned"].items():
        assert len(found["trials"]) == 3
        assert found["validation"] == max(trial["validation"] for trial in found["trials"])
        assert first["variants"][name]["validation"]["ndcg@20"] >= found["validation"] - 1e-9

    served = dr4sr.run(tiny_log, config=first["recipe"], out=run)
    assert served["variants"] == first["variants"] and set(run.glob("stages/train-*")) == stages
    more = dr4sr.tune(tiny_log, space, 4, **options)
    assert more["tuned"]["thinned"]["trials"][:3] == first["tuned"]["thinned"]["trials"]
    assert load_config(recipe=first["recipe"]).run.dropouts == ()


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ({"data.k_core": [1, 2]}, "cannot search"),
        ({"training.learning_rat": [1]}, "Did you mean"),
        ({"model.args.dropout": {"low": 0.1, "high": 2}}, "from 0 to 0.99"),
        ({"model.width": 3}, "list of values"),
        ({"model.width": {"low": 9, "high": 8}}, "below high"),
    ],
)
def test_a_bad_space_is_refused_before_any_training(tiny_log, tiny_recipe, tmp_path, space, cause):
    with pytest.raises(dr4sr.UserError, match=cause):
        dr4sr.tune(tiny_log, space, config=tiny_recipe, out=tmp_path)
    assert not list(tmp_path.glob("stages/train-*"))


def test_a_range_is_of_whole_numbers_only_if_it_is_written_so():
    space = parse_space({"a": {"low": "1", "high": "4"}, "b": {"low": "0", "high": "1"}})
    assert space == {"a": Range(1, 4, whole=True), "b": Range(0, 1)}


@pytest.fixture(scope="module", params=["leave-one-out", "time"])
def own_lists(request, tiny_log, tiny_recipe, tmp_path_factory):
    """A run, and the lists that its own model gives for the exported histories."""
    folder, settings = tmp_path_factory.mktemp("lists"), {"data.split": request.param}
    result = dr4sr.run(
        tiny_log, config=tiny_recipe, variants="original", out=folder / "run", settings=settings
    )
    dr4sr.export(folder / "run", "parquet", folder / "export")
    test = pd.read_parquet(folder / "export/test.parquet")
    with warnings.catch_warnings(action="ignore", category=dr4sr.UnknownItems):
        lists = dr4sr.Recommender.load(folder / "run").recommend(list(test["prefix"]), k=20)
    lists = lists.assign(row=lists["user"] + 1, user=test["user"].to_numpy()[lists["user"]])
    return result, lists[["row", "user", "rank", "item", "score"]], test


@pytest.mark.parametrize("form", ["rank", "score", "file order", "cells"])
def test_a_models_own_lists_get_its_own_figures(own_lists, tmp_path, form):
    result, lists, test = own_lists
    lists = lists.drop(columns="row") if test["user"].is_unique else lists
    label = [column for column in ("row", "user") if column in lists]
    if form == "cells":
        lists = lists.groupby(label)["item"].agg("|".join).rename("item_ids").reset_index()
    elif form == "file order":
        lists = lists[[*label, "item"]]
    else:
        lists = lists[[*label, "item", form]].sample(frac=1, random_state=0)
    lists.to_csv(tmp_path / "lists.csv", index=False)
    found = dr4sr.evaluate(result["run"], tmp_path / "lists.csv")
    assert found["test"] == pytest.approx(result["variants"]["original"]["test"])
    assert set(found["comparisons"]) == {"original", *result["baselines"]}
    assert found["comparisons"]["original"]["mean"] == pytest.approx(0) and not found["notes"]


def test_missing_lists_are_misses_and_doubtful_ones_are_refused(own_lists):
    result, _, test = own_lists
    perfect = pd.DataFrame({"row": test.index + 1, "user": test["user"], "item": test["target"]})
    found = dr4sr.evaluate(result["run"], perfect[::2])
    assert found["test"]["ndcg@10"] == pytest.approx(0.5, abs=0.01) and len(found["notes"]) == 2
    assert found["comparisons"]["popularity"]["verdict"] == "helped"
    doubtful = {
        "from 1 to": perfect.assign(row=test.index),
        "none of the run's items": perfect.assign(item="x"),
    }
    unnamed = "No list is for" if test["user"].is_unique else "several test targets"
    for cause, lists in (
        doubtful | {unnamed: perfect.drop(columns="row").assign(user="z")}
    ).items():
        with pytest.raises(dr4sr.UserError, match=cause):
            dr4sr.evaluate(result["run"], lists)


def test_a_failing_trial_does_not_end_the_search(tiny_log, tiny_recipe, tmp_path):
    space, settings = {"training.learning_rate": [1e30]}, {"run.baselines": []}
    found = dr4sr.tune(
        tiny_log, space, 2, config=tiny_recipe, variants="original", out=tmp_path, settings=settings
    )
    assert [trial["validation"] is None for trial in found["tuned"]["original"]["trials"]] == [
        False,
        True,
    ]


def test_masked_scores_are_in_no_list_and_a_promoted_baseline_keeps_its_name(own_lists, tmp_path):
    result, lists, test = own_lists
    masked = pd.DataFrame({"row": test.index + 1, "item": test["target"], "score": float("-inf")})
    pd.concat([masked, lists[list(masked)]]).to_csv(tmp_path / "lists.csv", index=False)
    dr4sr.promote(run := shutil.copytree(result["run"], tmp_path / "run"), "rules")
    found = dr4sr.evaluate(run, tmp_path / "lists.csv")
    assert found["test"] == pytest.approx(result["variants"]["original"]["test"])
    assert found["models"] == {name: own["test"] for name, own in result["baselines"].items()}
