"""The speed of greedy MAP, and DPPNet beside exact and uniform sampling.

`diversity.py timing` runs these. Times are processor time on one thread.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dr4sr.config.diversity import RerankConfig
from dr4sr.dpp.kernels import JITTER, ShiftedCosine, similarity_matrix
from dr4sr.dpp.likelihood import k_log_likelihood
from dr4sr.dpp.sampling import members, sample_k_dpp
from dr4sr.rerank.dpp import Dpp
from dr4sr.rerank.dppnet import DppNet


@dataclass(frozen=True)
class Problem:
    """Unit item features, and each user's candidates with finite scores, best first."""

    features: Tensor
    candidates: Tensor
    scores: Tensor

    def cut(self, users: int, candidates: int) -> Problem:
        part = (slice(users), slice(candidates))
        return Problem(
            self.features, self.candidates[part].contiguous(), self.scores[part].contiguous()
        )


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    with one_thread():
        start = time.process_time()
        return work(), time.process_time() - start


def numpy_loop(problem: Problem, k: int, strength: float) -> tuple[np.ndarray, float]:
    """The baseline's lists, and the seconds of its run that went on building kernels.

    It has the same inputs and precision as ours, and builds each kernel with one matrix product.
    """
    features = problem.features.numpy()
    lifted = np.c_[features, np.ones(len(features), features.dtype)] * math.sqrt((1 - JITTER) / 2)
    lists, building = np.empty((len(problem.scores), k), np.int64), 0.0
    for user, (items, scores) in enumerate(
        zip(problem.candidates.numpy(), problem.scores.numpy(), strict=True)
    ):
        start = time.process_time()
        vectors = lifted[items]
        kernel = vectors @ vectors.T
        building += time.process_time() - start
        bonus = (scores - scores.mean()) * (max((1 - strength) / strength, 1e-12) / scores.std())
        residual, factor = np.ones_like(bonus), np.empty((k, len(items)), bonus.dtype)
        for step in range(k):
            pick = np.argmax(bonus + np.log(residual))
            lists[user, step] = items[pick]
            row = (kernel[pick] - factor[:step, pick] @ factor[:step]) / math.sqrt(residual[pick])
            factor[step] = row
            residual -= row * row
            residual[pick], bonus[pick] = 1, -np.inf
    return lists, building


def map_speedup(
    problem: Problem,
    users: int = 10_000,
    candidates: int = 500,
    k: int = 20,
    strength: float = Dpp.usual_strength,
) -> dict[str, Any]:
    """`dpp` against the NumPy loop, each from scores and features to lists.

    The gain depends on the strength, as a weak one lets more candidates be ruled out unseen.
    Set OMP_NUM_THREADS=1, or NumPy's idle threads count against the baseline.
    """
    problem = problem.cut(users, candidates)
    reranker = Dpp(problem.features, RerankConfig(strength=strength, sort=False))
    reranker(problem.candidates[:100], problem.scores[:100], k)
    seconds = baseline = building = 0.0
    identical = []
    # The two take turns, so that a change in the machine's load falls on both.
    for items, scores in zip(
        problem.candidates.split(2000), problem.scores.split(2000), strict=True
    ):
        ranked, ours = timed(partial(reranker, items, scores, k))
        part = Problem(problem.features, items, scores)
        (lists, kernels), theirs = timed(partial(numpy_loop, part, k, strength))
        seconds, baseline, building = seconds + ours, baseline + theirs, building + kernels
        identical.extend((ranked.items.numpy() == lists).all(1))
    return {
        "map_speedup": baseline / seconds,
        "strength": strength,
        "users": len(identical),
        "candidates": problem.candidates.shape[1],
        "seconds": seconds,
        "baseline_seconds": baseline,
        "baseline_kernel_seconds": building,
        "identical_lists": float(np.mean(identical)),
    }


def map_growth(
    problem: Problem,
    users: int = 1000,
    sizes: Sequence[int] = (250, 500, 1000, 2000),
    k: int = 20,
    strength: float = 1.0,
) -> dict[str, Any]:
    """Time by the number of candidates. At a strength of 1, none can be ruled out unseen."""
    reranker = Dpp(problem.features, RerankConfig(strength=strength))
    parts = [problem.cut(users, size) for size in sizes if size <= problem.scores.shape[1]]
    counts = [part.scores.shape[1] for part in parts]
    seconds = [timed(partial(reranker, part.candidates, part.scores, k))[1] for part in parts]
    return {
        "strength": strength,
        "candidates": counts,
        "seconds": seconds,
        # 1 is linear growth.
        "exponent": float(np.polyfit(np.log(counts), np.log(seconds), 1)[0]),
    }


def dppnet_sampling(
    problem: Problem,
    network: DppNet,
    users: int = 500,
    candidates: int = 100,
    k: int = 10,
    seed: int = 0,
) -> dict[str, Any]:
    """Each sampler's mean log probability under the k-DPP, on lists that DPPNet did not see."""
    torch.manual_seed(seed)
    vectors = problem.features[problem.candidates[:users, :candidates]]

    def ensemble(part: Tensor) -> Tensor:
        return similarity_matrix(part.double(), ShiftedCosine())

    samplers: dict[str, Callable[[Tensor], Tensor]] = {
        "exact": lambda part: sample_k_dpp(ensemble(part), k),
        "dppnet": lambda part: network.sample(part, k),
        "uniform": lambda part: torch.rand(part.shape[:2]).topk(k).indices,
    }
    results: dict[str, Any] = {"users": len(vectors), "candidates": candidates, "k": k}
    for name, sampler in samplers.items():
        values, seconds = [], 0.0
        for part in vectors.split(100):
            sets, spent = timed(partial(sampler, part))
            values.append(k_log_likelihood(ensemble(part), members(sets, part.shape[1])))
            seconds += spent
        likelihoods = torch.cat(values)
        results[name] = {
            "log_likelihood": float(likelihoods.mean()),
            "standard_error": float(likelihoods.std()) / math.sqrt(len(likelihoods)),
            "milliseconds_per_set": 1000 * seconds / len(likelihoods),
        }
    return results
