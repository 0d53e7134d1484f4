from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats

from benchmarks.false_alarms import rates
from dr4sr.experiment.comparison import by_user, choose, compare
from dr4sr.experiment.intervals import SEED_NOISE, paired_interval


def test_false_alarms_are_rare_and_a_real_gain_is_found():
    cases = (SEED_NOISE, 0), (2 * SEED_NOISE, 0), (0.01, 0.3)
    usual, unstable, found = rates(2000, cases, repeats=200, seeds=(1, None))[:, :2]
    # Two standard errors of 200 runs above the 5% that is promised.
    assert (usual <= 0.08).all()
    assert unstable[1] <= 0.08 < unstable[0]
    assert (found >= 0.75).all()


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


def hits(*counts):
    """For each seed, a model that puts the target first for this many of 1,000 users."""
    return (np.arange(1000) < np.array(counts)[:, None]).astype(float)


def test_the_choice_is_the_best_of_those_that_beat_the_original_beyond_noise():
    scores = {"original": hits(100), "lucky": hits(102)}
    assert choose(scores, "original", 1) == "original"
    assert choose(scores | {"good": hits(150), "best": hits(200)}, "original", 3) == "best"


def test_a_variant_with_one_seed_is_judged_by_the_variance_that_the_others_show():
    def verdict(*lead):
        scores = {"original": hits(500, 500, 500), "lead": hits(*lead), "other": hits(580)}
        return compare(scores, "original", "lead")["other"].verdict

    assert (verdict(500, 501, 502), verdict(440, 500, 560)) == ("helped", "cannot tell")


def test_many_targets_of_one_user_are_no_more_evidence_than_one():
    ours, theirs = np.random.default_rng(0).random((2, 2, 50))
    repeated = (by_user(side.repeat(7, 1), np.arange(50).repeat(7)) for side in (ours, theirs))
    assert astuple(paired_interval(*repeated)) == pytest.approx(
        astuple(paired_interval(ours, theirs))
    )
    assert by_user(ours, np.arange(50) // 7).mean() == pytest.approx(ours.mean())
