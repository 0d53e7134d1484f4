"""The false alarms and the power of the paired interval, on simulated NDCG@20 values."""

import numpy as np
from scipy.special import ndtr

from dr4sr.evaluation.metrics import DEPTH, per_user
from dr4sr.experiment.intervals import Scores, paired_interval

SEEDS = (1, 2, 3, 5)
VARIANTS = 4
_RECALL = 0.1
_REPEATS = 1000
# Each is the luck of one training and the true gain, as shares of the score.
_CASES = ((0, 0), (0.01, 0), (0.02, 0), (0.04, 0), (0.01, 0.05), (0.01, 0.1), (0.01, 0.2))


def difficulties(rng: np.random.Generator, users: int) -> Scores:
    """[variants, seeds, users], uniform: mostly the user's own, partly the variant's or seed's."""
    shares = {
        (users,): 0.8,
        (1 + VARIANTS, 1, users): 0.05,
        (1 + VARIANTS, max(SEEDS), users): 0.15,
    }
    return ndtr(sum(share**0.5 * rng.standard_normal(shape) for shape, share in shares.items()))


def scores(rng: np.random.Generator, difficulty: Scores, luck: float, gain: float) -> Scores:
    """Nine in ten are 0, and the mean is near 0.05. Variant 0 is the reference."""
    recall = _RECALL * (1 + luck * rng.standard_normal((*difficulty.shape[:2], 1)))
    recall[1:] *= 1 + gain
    hits, found = difficulty < recall, np.zeros_like(difficulty)
    found[hits] = per_user(np.ceil(DEPTH * (difficulty / recall)[hits] ** 2), "ndcg@20")
    return found


def rates(users: int, cases: tuple[tuple[float, float], ...], repeats: int) -> Scores:
    """[cases, seeds]. With no gain, the runs with any false verdict; else the gains found."""
    rng, counts = np.random.default_rng(0), np.zeros((len(cases), len(SEEDS)))
    for _ in range(repeats):
        difficulty = difficulties(rng, users)
        for row, (luck, gain) in enumerate(cases):
            theirs, *others = scores(rng, difficulty, luck, gain)
            for column, seeds in enumerate(SEEDS):
                said = [
                    paired_interval(o[:seeds], theirs[:seeds], VARIANTS).verdict for o in others
                ]
                alarm = set(said) != {"cannot tell"}
                counts[row, column] += said.count("helped") / VARIANTS if gain else alarm
    return counts / repeats


if __name__ == "__main__":
    print("| users | luck | true gain |", " | ".join(f"{n} seeds" for n in SEEDS), "|")
    for users in (2_500, 20_000):
        for (luck, gain), row in zip(_CASES, rates(users, _CASES, _REPEATS), strict=True):
            cells = " | ".join(f"{rate:.1%}" for rate in row)
            print(f"| {users:,} | {luck:.0%} | {gain:.0%} | {cells} |", flush=True)
