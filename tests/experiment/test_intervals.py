import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from benchmarks.false_alarms import rates
from dr4sr.artifacts.files import write_table
from dr4sr.experiment.comparison import choose, compare, difference, ranks_of
from dr4sr.experiment.intervals import SEED_NOISE, paired_interval
from dr4sr.runs.store import Artifact


def test_false_alarms_are_rare_and_a_real_gain_is_found():
    without_noise, with_noise, found = rates(
        2000, ((0, 0), (SEED_NOISE, 0), (0.01, 0.3)), repeats=250
    )
    assert (without_noise <= 0.05).all()
    # Two standard errors of 250 runs above the 5% that is promised.
    assert (with_noise <= 0.078).all()
    assert (found >= 0.8).all()


@pytest.mark.parametrize(
    ("seeds", "noise"), [(1, SEED_NOISE), (2, SEED_NOISE), (3, SEED_NOISE), (5, 2 * SEED_NOISE)]
)
def test_noise_is_no_gain_even_when_the_users_leave_no_doubt(seeds, noise):
    rng = np.random.default_rng(0)
    trainings = 0.05 * (1 + noise * rng.standard_normal((300, 2, seeds, 1))) * np.ones(5000)
    alarms = [paired_interval(*pair).verdict != "cannot tell" for pair in trainings]
    assert np.mean(alarms) <= 0.075


def test_without_noise_one_seed_gives_the_paired_t_interval():
    ours, theirs = np.random.default_rng(0).random((2, 1, 2000))
    expected = stats.ttest_rel(ours[0], theirs[0]).confidence_interval(1 - 0.05 / 3)
    found = paired_interval(ours, theirs, comparisons=3, noise=0)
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
    def make(validation, test):
        """A model that puts the target first for this many of 1,000 users."""
        folder = tmp_path_factory.mktemp("stage")
        for split, hits in (("validation", validation), ("test", test)):
            ranks = np.where(np.arange(1000) < hits, 1, 21)
            write_table(folder / f"{split}.parquet", pa.table({"rank": ranks}))
        return Artifact(path=folder, name="train")

    return make


def test_the_choice_is_made_on_validation(stage):
    trained = {
        "original": {0: stage(100, 100)},
        "lucky": {0: stage(102, 400)},
    }
    assert compare(trained, "original")["lucky"]["verdict"] == "helped"
    assert choose(trained, "original") == "original"
    trained |= {"good": {0: stage(150, 300)}, "best": {0: stage(200, 10)}}
    assert choose(trained, "original") == "best"


def test_only_shared_seeds_are_paired_and_one_seed_is_provisional(stage):
    ours, theirs = {0: stage(0, 900), 1: stage(0, 150)}, {1: stage(0, 100), 2: stage(0, 0)}
    ours, theirs = ranks_of(ours), ranks_of(theirs)
    found = difference(ours, theirs, 1)
    assert (found["mean"], found["seeds"], found["provisional"]) == (pytest.approx(0.05), 1, True)
    assert not difference(ours, ours, 1)["provisional"]
