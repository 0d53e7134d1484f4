"""The false alarms and the power of a run's verdict, on simulated NDCG@20 values."""

import numpy as np
from scipy.special import ndtr

from dr4sr.config.schema import RunConfig
from dr4sr.evaluation.metrics import DEPTH, per_user
from dr4sr.experiment.comparison import compare, is_settled
from dr4sr.experiment.intervals import Scores

# None is the default, which adds seeds until the verdict is settled.
SEEDS = (1, 3, 5, None)
MOST_SEEDS = RunConfig().max_seeds
VARIANTS = 4
_RECALL = 0.1
_REPEATS = 400
# Each is a score's standard deviation over seeds and the true gain, as shares of the score.
_CASES = ((0.01, 0), (0.02, 0), (0.04, 0), (0.01, 0.05), (0.01, 0.1), (0.04, 0.1))


def difficulties(rng: np.random.Generator, users: int) -> Scores:
    """[variants, seeds, users], uniform: mostly the user's own, partly the variant's or seed's."""
    shares = {
        (users,): 0.8,
        (1 + VARIANTS, 1, users): 0.05,
        (1 + VARIANTS, MOST_SEEDS, users): 0.15,
    }
    normal = (
        share**0.5 * rng.standard_normal(shape, np.float32) for shape, share in shares.items()
    )
    return ndtr(sum(normal))


def scores(difficulty: Scores, recall: Scores) -> Scores:
    """Nine in ten are 0, and the mean is near 0.05."""
    hits, found = difficulty < recall, np.zeros(difficulty.shape)
    found[hits] = per_user(np.ceil(DEPTH * (difficulty / recall)[hits] ** 2), "ndcg@20")
    return found


def verdicts(everything: Scores, lead: int, seeds: int | None) -> tuple[dict[int, str], int]:
    """Each variant's against variant 0, and the seeds that the lead got."""
    count = seeds or 1
    while not seeds and count < MOST_SEEDS and not is_settled(*everything[[lead, 0], :count], 2):
        count += 1
    trained = {
        n: own[: count if n in (0, lead) else seeds or 1] for n, own in enumerate(everything)
    }
    return {name: gain.verdict for name, gain in compare(trained, 0, lead).items()}, count


def rates(
    users: int, cases: tuple[tuple[float, float], ...], repeats: int, seeds: tuple = SEEDS
) -> Scores:
    """[cases, seeds]: with no gain, the runs with any false verdict, and else those that find it.

    The last column is the mean number of seeds under the last entry of `seeds`.
    """
    rng, counts = np.random.default_rng(0), np.zeros((len(cases), len(seeds) + 1))
    for _ in range(repeats):
        difficulty = difficulties(rng, users)
        for row, (noise, gain) in enumerate(cases):
            recall = _RECALL * (1 + noise * rng.standard_normal((1 + VARIANTS, MOST_SEEDS, 1)))
            recall[1:] *= 1 + gain
            # The worst case: validation picks the variant whose first seed was the most fortunate.
            everything, lead = scores(difficulty, recall), 1 + int(recall[1:, 0, 0].argmax())
            for column, count in enumerate(seeds):
                said, used = verdicts(everything, lead, count)
                alarm = set(said.values()) != {"cannot tell"}
                counts[row, column] += said[lead] == "helped" if gain else alarm
            counts[row, -1] += used
    return counts / repeats


if __name__ == "__main__":
    print("| users | seed noise | true gain | 1 seed | 3 seeds | 5 seeds | default | its seeds |")
    for users in (2_500, 20_000):
        for (noise, gain), row in zip(_CASES, rates(users, _CASES, _REPEATS), strict=True):
            cells = " | ".join(f"{rate:.1%}" for rate in row[:-1])
            print(f"| {users:,} | {noise:.0%} | {gain:.0%} | {cells} | {row[-1]:.1f} |", flush=True)
