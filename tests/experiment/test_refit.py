import json
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest

import dr4sr
from dr4sr.config.schedule import Schedule
from dr4sr.errors import UserError
from dr4sr.experiment.refit import best_steps
from dr4sr.recommender.stored_run import StoredRun


def stage_files(run):
    return {path: path.read_bytes() for path in run.glob("stages/*/*")}


def test_a_refit_adds_stages_on_all_the_data_and_changes_no_figure(tiny_run, tiny_log, tmp_path):
    path = shutil.copytree(tiny_run, tmp_path / "run")
    before, files = StoredRun(path), stage_files(path)
    with pytest.raises(UserError, match="export --refit"):
        before.select("dr4sr+", None, refitted=True)
    result = dr4sr.export(path, "parquet", tmp_path / "out", "dr4sr+", refit=True)

    after, new_files = StoredRun(path), stage_files(path)
    added = {"number": 2, "refitted": {"dr4sr+": {0: result["stage"]}}}
    assert after.record.model_dump() == before.record.model_dump() | added
    assert files.items() <= new_files.items()
    added = sorted({file.parent.name.split("-")[0] for file in new_files.keys() - files.keys()})
    assert added == ["mine", "pair", "pretrain", "regenerate", "train"]
    old, new = (after.select("dr4sr+", None, refitted).stage.summary for refitted in (False, True))
    assert new["rounds"][-1]["step"] == old["rounds"][old["best_round"]]["step"]
    assert "test" not in new and "validation" not in new
    assert after.select("dr4sr+", None, True).load().item_count == tiny_log["item_id"].nunique()

    rows = pd.read_parquet(tmp_path / "out" / "train.parquet")
    assert (rows["source"] == "original").sum() == len(tiny_log) - tiny_log["user_id"].nunique()
    dr4sr.export(path, "csv", tmp_path / "again", "dr4sr+", refit=True)
    assert stage_files(path) == new_files


def test_the_model_and_the_embeddings_stop_at_their_own_best_steps(tiny_log, tiny_recipe, tmp_path):
    # Nothing is learned at this rate, so the first round stays the best.
    frozen = {"learning_rate": 1e-12, "patience": 1}
    settings = {"training": frozen | {"round_steps": 3}, "embedding.training": frozen}
    settings["variants.dr4sr.settings"] = {"training.max_rounds": 7}
    dr4sr.train(tiny_log, "dr4sr", config=tiny_recipe, settings=settings, out=tmp_path / "run")
    dr4sr.export(tmp_path / "run", "parquet", tmp_path / "out", refit=True)
    manifests = tmp_path.glob("run/stages/train-*/manifest.json")
    summaries = [json.loads(path.read_text())["summary"] for path in manifests]
    steps = sorted((one["rounds"][-1]["step"], "test" in one) for one in summaries)
    assert steps == [(3, False), (6, True), (8, False), (16, True)]


def test_rounds_that_were_epochs_become_steps():
    summary = {"rounds": [{"step": 10}, {"step": 20}, {"step": 30}], "best_round": 1}
    schedule = best_steps(Schedule(), SimpleNamespace(summary=summary))
    assert (schedule.round_steps, schedule.max_rounds) == (10, 2)


def test_a_refit_waits_for_no_other_command(tiny_run, tmp_path):
    run = StoredRun(shutil.copytree(tiny_run, tmp_path / "run"))
    with run.claimed(), pytest.raises(UserError, match="Another command is using"):
        dr4sr.export(run.path, "csv", tmp_path / "out", refit=True)
