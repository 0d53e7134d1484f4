import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from benchmarks.false_alarms import rates
from dr4sr.artifacts.files import write_table
from dr4sr.artifacts.store import Artifact
from dr4sr.pipeline.comparison import choose, compare, difference
from dr4sr.pipeline.evidence import LUCK, paired_interval


def test_false_alarms_are_rare_and_a_real_gain_is_found():
    without_luck, with_luck, found = rates(2000, ((0, 0), (LUCK, 0), (0.01, 0.3)), repeats=250)
    assert (without_luck <= 0.05).all()
    # Two standard errors of 250 runs above the 5% that is promised.
    assert (with_luck <= 0.078).all()
    assert (found >= 0.8).all()


@pytest.mark.parametrize(("seeds", "luck"), [(1, LUCK), (2, LUCK), (3, LUCK), (5, 2 * LUCK)])
def test_luck_is_no_gain_even_when_the_users_leave_no_doubt(seeds, luck):
    rng = np.random.default_rng(0)
    trainings = 0.05 * (1 + luck * rng.standard_normal((300, 2, seeds, 1))) * np.ones(5000)
    alarms = [paired_interval(*pair).verdict != "cannot tell" for pair in trainings]
    assert np.mean(alarms) <= 0.075


def test_without_luck_one_seed_gives_the_paired_t_interval():
    ours, theirs = np.random.default_rng(0).random((2, 1, 2000))
    expected = stats.ttest_rel(ours[0], theirs[0]).confidence_interval(1 - 0.05 / 3)
    found = paired_interval(ours, theirs, comparisons=3, luck=0)
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-5)


def test_seeds_that_disagree_widen_the_interval():
    theirs = np.full((3, 5000), 0.05)
    assert paired_interval(theirs + 0.01, theirs).verdict == "helped"
    assert paired_interval(theirs, theirs + 0.01).verdict == "hurt"
    assert paired_interval(theirs + np.c_[[0.03, 0, 0]], theirs).verdict == "cannot tell"


@pytest.mark.parametrize(("winners", "users"), [(0, 9), (1, 1), (3, 3), (5, 5), (5, 1000)])
def test_a_handful_of_users_is_no_evidence(winners, users):
    ours = (np.arange(users) < winners)[None].astype(float)
    assert paired_interval(ours, np.zeros_like(ours)).verdict == "cannot tell"


@pytest.fixture
def stage(tmp_path_factory):
    def make(validation, test, **summary):
        """A model that puts the target first for this many of 1,000 users."""
        folder = tmp_path_factory.mktemp("stage")
        for split, hits in (("validation", validation), ("test", test)):
            ranks = np.where(np.arange(1000) < hits, 1, 21)
            write_table(folder / f"{split}.parquet", pa.table({"rank": ranks}))
        return Artifact(folder, summary, 0, 0)

    return make


def test_the_choice_is_made_on_validation_and_is_never_a_blend(stage):
    trained = {
        "original": {0: stage(100, 100)},
        "lucky": {0: stage(102, 400)},
        "blended": {0: stage(500, 500, blend="rules")},
    }
    assert compare(trained, "original", "test")["lucky"]["verdict"] == "helped"
    assert choose(trained, "original") == "original"
    trained |= {"good": {0: stage(150, 300)}, "best": {0: stage(200, 10)}}
    assert choose(trained, "original") == "best"


def test_only_shared_seeds_are_paired_and_one_seed_is_provisional(stage):
    ours, theirs = {0: stage(0, 900), 1: stage(0, 150)}, {1: stage(0, 100), 2: stage(0, 0)}
    found = difference(ours, theirs, "test", 1)
    assert (found["mean"], found["seeds"], found["provisional"]) == (pytest.approx(0.05), 1, True)
    assert not difference(ours, ours, "test", 1)["provisional"]
