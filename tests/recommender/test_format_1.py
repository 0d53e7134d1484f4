import hashlib
import json
import shutil
from pathlib import Path

import pytest

import dr4sr
from dr4sr import Recommender
from dr4sr.recommender.stored_run import StoredRun
from tests.stored import snapshot

FOLDER = Path(__file__).with_name("format-1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
HISTORY = json.loads((FOLDER / "history.json").read_text())


@pytest.mark.parametrize("variant", EXPECTED["lists"])
def test_a_run_of_format_1_recommends_what_it_did_when_it_was_made(variant):
    table = Recommender.load(FOLDER / "run", variant).recommend(EXPECTED["history"], k=5)
    assert table["item"].tolist() == EXPECTED["lists"][variant]["item"]
    assert table["score"].tolist() == pytest.approx(EXPECTED["lists"][variant]["score"], abs=1e-5)


def test_every_stage_of_format_1_is_whole():
    run = StoredRun(FOLDER / "run")
    stages = [run.store.open(path.name).key for path in run.path.glob("stages/*")]
    assert {"dataset", "pretrain", "train"} <= {key.partition("-")[0] for key in stages}


@pytest.fixture
def history(tmp_path):
    return shutil.copytree(FOLDER / "history", tmp_path / "run")


def assert_lists(run, expected, **options):
    table = Recommender.load(run, **options).recommend(HISTORY["history"], k=5)
    assert table["item"].tolist() == expected["item"]
    assert table["score"].tolist() == pytest.approx(expected["score"], abs=1e-5)


def assert_as_released(run, out):
    for expected in HISTORY["lists"].values():
        assert_lists(run, expected, **expected["options"])
    for expected in HISTORY["exports"].values():
        dr4sr.export(run, "sequences", out, overwrite=True, **expected["options"])
        assert hashlib.sha256((out / "train.txt").read_bytes()).hexdigest() == expected["sha256"]


def test_readers_give_what_the_release_gave_and_change_nothing(history, tmp_path):
    before = snapshot(history)
    assert_as_released(history, tmp_path / "out")
    page = Path(dr4sr.report(history)["report"])
    gain = json.loads((history / "run.json").read_text())["comparisons"]["drawn"]
    for words in ("{high:+.4f}".format(**gain), "blended with rules", "diversity under dpp-deep"):
        assert words.replace("-0", "−0") in page.read_text()
    page.unlink()
    assert snapshot(history) == before


def test_a_writer_upgrades_the_folder_and_loses_no_model(history, tmp_path):
    for model, expected in HISTORY["earlier"].items():
        dr4sr.promote(history, model)
        assert_lists(history, expected)
    assert json.loads((history / "run.json").read_text())["format"] == 2
    dr4sr.promote(history, "sasrec")
    assert_as_released(history, tmp_path / "out")


def test_a_regenerated_variant_of_format_1_is_reported_exported_and_refitted(tmp_path):
    run = shutil.copytree(FOLDER / "run", tmp_path / "run")
    assert "Regenerated sequences" in Path(dr4sr.report(run)["report"]).read_text()
    for refit in (False, True):
        result = dr4sr.export(run, "csv", tmp_path / str(refit), "dr4sr+", refit=refit)
        assert set(result["by_source"]) == {"original", "mined", "generated"}
    assert len(Recommender.load(run, "dr4sr+", refitted=True).recommend([])) == 10
