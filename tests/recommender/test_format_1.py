import json
from pathlib import Path

import pytest

from dr4sr import Recommender
from dr4sr.recommender.stored_run import StoredRun

FOLDER = Path(__file__).with_name("format-1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("variant", EXPECTED["lists"])
def test_a_run_of_format_1_recommends_what_it_did_when_it_was_made(variant):
    table = Recommender.load(FOLDER / "run", variant).recommend(EXPECTED["history"], k=5)
    assert table["item"].tolist() == EXPECTED["lists"][variant]["item"]
    assert table["score"].tolist() == pytest.approx(EXPECTED["lists"][variant]["score"], abs=1e-5)


def test_every_stage_of_format_1_is_whole():
    run = StoredRun(FOLDER / "run")
    stages = [run.store.open(path.name).key for path in run.path.glob("stages/*")]
    assert {"dataset", "pretrain", "train"} <= {key.partition("-")[0] for key in stages}
