"""What a folder serves, and what one command takes up from another."""

import json
import shutil
import signal
import sys

import pandas as pd
import pytest

import dr4sr
from dr4sr import Recommender, StoredRun, UserError
from tests.runs.test_kills import events_of, signalled
from tests.stored import latest, snapshot


def listed(run, **options):
    recommender = Recommender.load(run, **options)
    return recommender.recommend(["budget-tent", "budget-mat", "pro-bike"]).to_dict("list")


def stages(run, kind):
    return list(run.glob(f"stages/{kind}-*"))


@pytest.fixture(autouse=True)
def unknown_items_are_no_news(recwarn):
    """The jobs' logs are small, so a fixed history may hold an item that they lack."""


@pytest.fixture(scope="module")
def longer(job, tmp_path_factory):
    """The job's log with 1% more rows, from a new user."""
    log, path = pd.read_csv(job.log), tmp_path_factory.mktemp("night") / "log.csv"
    pd.concat([log, log.tail(len(log) // 100).assign(user_id="newcomer")]).to_csv(path, index=False)
    return path


def test_only_run_and_promote_change_the_served_model(job, finished, capsys):
    before, top = listed(finished), {p: p.read_bytes() for p in finished.glob("*.*")}
    dr4sr.train(job.log, model="popularity", out=finished)
    assert job.status(finished, "--variant", "random") == 0
    assert f"dr4sr promote {finished} random --record 3" in capsys.readouterr().out
    assert listed(finished) == before
    assert {path: path.read_bytes() for path in finished.glob("*.*")} == top

    records = snapshot(finished / "records")
    assert dr4sr.promote(finished, "Popularity")["model"] == "popularity"
    assert type(Recommender.load(finished).scorer).__name__ == "Popularity"
    assert not (finished / "regenerated.parquet").exists()
    assert "<h1>popularity on" in (finished / "report.html").read_text()
    dr4sr.promote(finished, "random")
    assert listed(finished) == listed(finished, variant="random") != before
    assert dr4sr.export(finished, "csv", finished.parent / "out")["variant"] == "random"
    dr4sr.promote(finished, StoredRun(job.unbroken).variant, record=1)
    assert (finished / "regenerated.parquet").read_bytes() == top[finished / "regenerated.parquet"]
    assert listed(finished) == before
    assert snapshot(finished / "records") == records
    with pytest.raises(UserError, match="Did you mean 'random'"):
        dr4sr.promote(finished, "randm")


def test_a_baseline_does_not_answer_for_the_served_models_variant(job, finished):
    before = listed(finished, variant="original")
    dr4sr.train(job.log, model="popularity", seeds=2, out=finished)
    assert listed(finished, variant="original") == before
    with pytest.raises(UserError, match="no seed 1"):
        listed(finished, variant="original", seed=1)
    assert dr4sr.promote(finished, "original")["model"] == "sasrec"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
def test_a_nightly_rerun_leaves_a_refitted_model_at_every_moment(job, finished, longer, tmp_path):
    def rerun(folder):
        return dr4sr.run(longer, config=job.recipe, out=folder, variants="original")

    dr4sr.export(finished, "csv", tmp_path / "out", refit=True)
    before, counted = listed(finished, refitted=True), shutil.copytree(finished, tmp_path / "copy")
    total = events_of(lambda: rerun(counted)).count("after replace")
    after = listed(counted, refitted=True)
    assert after != before
    # From training, through the record and the pointer, to the report.
    for number in (1, total // 2, *range(total - 3, total + 1)):
        folder = shutil.copytree(finished, tmp_path / str(number))
        assert signalled(lambda f=folder: rerun(f), "after replace", number) == -signal.SIGKILL
        assert listed(folder, refitted=True) == (after if number >= total - 1 else before)
        assert listed(folder)
        assert not (number >= total - 1 and (folder / "regenerated.parquet").exists())


def test_the_top_of_a_folder_belongs_to_the_served_record(job, finished, longer):
    before = (finished / "regenerated.parquet").read_bytes()
    elsewhere = dr4sr.regenerate(longer, config=job.recipe, out=finished)["path"]
    assert "newcomer" in set(pd.read_parquet(elsewhere)["user"])
    assert (finished / "regenerated.parquet").read_bytes() == before
    dr4sr.run(longer, config=job.recipe, out=finished, variants="thinned")
    assert not (finished / "regenerated.parquet").exists()


def test_each_log_has_a_default_folder_of_its_own(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other").mkdir()
    for name in ("shop.eu.csv", "shop.us.csv.gz", "other/shop.eu.csv"):
        pd.read_csv(job.log).to_csv(name, index=False)
    runs = [dr4sr.run(log, model="popularity")["run"] for log in ("shop.eu.csv", "shop.us.csv.gz")]
    assert runs == ["runs/shop.eu", "runs/shop.us"]
    dr4sr.run(tmp_path / "shop.eu.csv", model="popularity")
    with pytest.raises(UserError, match=r"serves a model of shop\.eu\.csv"):
        dr4sr.run("other/shop.eu.csv", model="popularity")


def test_a_stage_command_takes_up_the_settings_of_the_stages_before_it(job, tmp_path, capsys):
    options = {"config": job.recipe, "out": tmp_path}
    dr4sr.mine(job.log, alpha=6, seed=4, out=tmp_path, settings={"data.split": "leave-one-out"})
    dr4sr.pretrain(job.log, **options)
    assert "mining.alpha=6, seed=4." in capsys.readouterr().err
    written = dr4sr.regenerate(job.log, gamma=0, out=tmp_path, settings={"decoding.max_length": 3})[
        "path"
    ]
    job.train(tmp_path, "dr4sr")
    assert [len(stages(tmp_path, kind)) for kind in ("mine", "pretrain", "regenerate")] == [1, 1, 1]
    assert written == str(tmp_path / "regenerated.parquet")
    assert StoredRun(tmp_path).record.settings.decoding.gamma == 0

    job.train(tmp_path, "mined", alpha=4)
    assert latest(tmp_path).record.settings.mining.alpha == 4
    capsys.readouterr()
    job.run(tmp_path, variants="original")
    assert "Taking up" not in capsys.readouterr().err
    assert StoredRun(tmp_path).record.settings.mining.alpha == 5


def test_a_preset_is_taken_up_until_another_is_named(job, tmp_path):
    def alpha(**options):
        dr4sr.train(job.log, model="rules", out=tmp_path, **options)
        return latest(tmp_path).record.settings.mining.alpha

    dr4sr.mine(job.log, preset="paper", out=tmp_path)
    assert (alpha(preset="quick"), alpha()) == (5, 10)


def test_only_the_regenerator_that_a_variant_needs_is_trained(job, tmp_path):
    job.run(tmp_path, variants="no-diversity")
    (regenerator,) = stages(tmp_path, "pretrain")
    manifest = json.loads((regenerator / "manifest.json").read_text())
    assert manifest["depends"]["regenerator"]["memories"] == 1
    assert set(pd.read_parquet(tmp_path / "regenerated.parquet")["memory"].dropna()) <= {0}


def test_the_report_compares_the_variants_that_train_added(job, tmp_path):
    for variant in ("thinned", "original"):
        job.train(tmp_path, variant)
    job.train(tmp_path, "windows", settings={"training.max_rounds": 1})
    dr4sr.report(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "Difference from original" in page
    assert "Learning curve of thinned" in page
    assert "Learning curve of windows" not in page
