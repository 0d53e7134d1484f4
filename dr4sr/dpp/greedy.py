"""Fast greedy MAP (Chen et al., NeurIPS 2018), batched over users.

Each pick maximises θ·relevance + (1 − θ)·log d², where d² is the factor by which the candidate
would grow the determinant of the list.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from dr4sr.dpp.kernels import Kernel

# Users are taken in groups whose features fit in a processor's cache.
_NUMBERS_PER_GROUP = 2**21
_NUMBERS_PER_GPU_GROUP = 2**27
# One matrix product gives rows about this many times faster than a product per row.
_WHOLE_PRODUCT_GAIN = 4


def user_groups(users: Tensor, numbers_per_user: int) -> tuple[Tensor, ...]:
    """Split user indices so that working memory stays bounded."""
    budget = _NUMBERS_PER_GROUP if users.is_cpu else _NUMBERS_PER_GPU_GROUP
    return users.split(max(1, budget // max(1, numbers_per_user))) if len(users) else ()


def by_relevance(relevance: Tensor, k: int) -> Tensor:
    """The positions of the k most relevant candidates. Ties keep their order."""
    values, positions = relevance.sort(dim=1, descending=True, stable=True)
    return positions[:, :k].masked_fill(values[:, :k] == -math.inf, -1)


@torch.no_grad()
def greedy_map(
    relevance: Tensor, matrix: Tensor, k: int, theta: float = 0.5, window: int | None = None
) -> Tensor:
    """Positions [users, min(k, n)] for relevance [users, n] and semidefinite matrices.

    A relevance of -inf marks an unavailable candidate, and -1 ends a list that runs out of them.
    With a `window`, a candidate is compared with the last `window - 1` picks alone. Once the
    picks span all that is left, the list is filled by relevance.
    """
    users = torch.arange(len(relevance), device=relevance.device)
    diagonal = matrix.diagonal(dim1=1, dim2=2)
    return greedy_map_rows(relevance, diagonal, lambda ids: matrix[users, ids], k, theta, window)


@torch.no_grad()
def greedy_map_rows(
    relevance: Tensor,
    diagonal: Tensor,
    rows: Callable[[Tensor], Tensor],
    k: int,
    theta: float = 0.5,
    window: int | None = None,
) -> Tensor:
    """`greedy_map` for matrices given by their `diagonal`, and the `rows` of one pick per user."""
    k = min(k, relevance.shape[1])
    if theta == 1 or k == 0:
        return by_relevance(relevance, k)
    bonus = _weight(theta) * relevance.to(diagonal.dtype)
    return _select(bonus, diagonal.clone(), rows, k, window)[0]


@torch.no_grad()
def greedy_map_features(
    relevance: Tensor,
    candidates: Tensor,
    features: Tensor,
    kernel: Kernel,
    k: int,
    theta: float = 0.5,
    window: int | None = None,
) -> Tensor:
    """`greedy_map` for `candidates` [users, n], which index unit `features` [items, d].

    Most candidates are never looked at. As log d² is at most 0, one whose
    relevance alone is below the gain of every pick could not have been picked. So each user gets a
    shortlist of the most relevant, and a longer one only if that proof fails. The result is exact.
    """
    count, n = relevance.shape
    k = min(k, n)
    if theta == 1 or k == 0:
        return by_relevance(relevance, k)
    bonus = _weight(theta) * relevance.to(features.dtype)
    lists = candidates.new_empty(count, k)
    # How long a shortlist each user is thought to need, and 0 once the list is proven.
    needed = candidates.new_ones(count)
    size = 5 * k // 2
    while needed.any():
        size = min(size, n)
        due = ((needed > 0) & (needed <= size)).nonzero()[:, 0]
        for users in user_groups(due, size * features.shape[1]):
            own = bonus.index_select(0, users)
            best, shortlist = own.topk(size, dim=1, sorted=False)
            vectors = torch.embedding(features, candidates[users[:, None], shortlist])
            rows = cosine_rows(vectors, kernel, k)
            picks, lowest_gain = _select(best, torch.ones_like(best), rows, k, window)
            lists[users] = shortlist.gather(1, picks.clamp(min=0)).masked_fill(picks < 0, -1)
            rivals = (own > lowest_gain).sum(1)
            needed[users] = rivals * (rivals > size)
        size += (size + 1) // 2
    return lists


def cosine_rows(vectors: Tensor, kernel: Kernel, k: int) -> Callable[[Tensor], Tensor]:
    """A function from one pick per user to its similarity with each of `vectors` [users, n, d].

    It is meant to be called k times.
    """
    count, n, _ = vectors.shape
    starts = n * torch.arange(count, device=vectors.device)
    if n <= _WHOLE_PRODUCT_GAIN * k:
        cosines = (vectors @ vectors.mT).flatten(0, 1)
        return lambda picks: kernel(cosines.index_select(0, starts + picks))
    flat = vectors.flatten(0, 1)
    return lambda picks: kernel((flat.index_select(0, starts + picks)[:, None] @ vectors.mT)[:, 0])


def _weight(theta: float) -> float:
    """Relevance's weight against log d². It is never 0, so relevance still breaks ties."""
    return max(theta / (1 - theta), 1e-12)


def _select(
    bonus: Tensor, residual: Tensor, rows: Callable[[Tensor], Tensor], k: int, window: int | None
) -> tuple[Tensor, Tensor]:
    """Pick by `bonus + log(residual)`, using both up. Also return each user's lowest gain."""
    count, n = bonus.shape
    # Below this, d² is rounding error.
    floor = max(1e-10, 100 * torch.finfo(residual.dtype).eps) * residual.amax(1, keepdim=True)
    memory = k if window is None else min(k, window)
    factor = residual.new_empty(count, memory, n)
    picks, gains = [], []
    for step in range(k):
        gain, pick = residual.clamp(min=1e-30).log_().add_(bonus).max(1, keepdim=True)
        square = residual.gather(1, pick)
        if (square <= floor).any() or gain.isinf().any():
            gain, pick = (bonus + residual.log()).where(residual > floor, -math.inf).max(1, True)
            spare, fallback = bonus.max(1, keepdim=True)
            pick = pick.where(gain > -math.inf, fallback)
            # An infinite pivot makes the new row of the factor zero.
            square = residual.gather(1, pick).where(gain > -math.inf, math.inf)
            picks.append(pick.masked_fill(spare == -math.inf, -1))
        else:
            picks.append(pick)
        gains.append(gain)
        if step == k - 1:
            break
        bonus.scatter_(1, pick, -math.inf)
        depth = min(step, memory - 1)
        row = rows(pick[:, 0])
        if depth:
            known = factor[:, :depth]
            own = known.gather(2, pick[:, None].expand(-1, depth, 1))
            row -= torch.bmm(own.mT, known)[:, 0]
        row.scatter_(1, pick, residual.gather(1, pick)).mul_(square.rsqrt())
        factor[:, depth] = row
        residual.addcmul_(row, row, value=-1)
        if depth == memory - 1:
            residual += _forget_oldest(factor, picks[len(picks) - depth :], floor).square()
    return torch.cat(picks, 1), torch.cat(gains, 1).amin(1, keepdim=True)


def _forget_oldest(factor: Tensor, kept: list[Tensor], floor: Tensor) -> Tensor:
    """Rotate the first row out of the Cholesky factor, move the rest up, and return what left."""
    leaving = factor[:, 0].clone()
    for place, pick in enumerate(kept):
        row, column = factor[:, place + 1], pick.clamp(min=0)
        own, shared = row.gather(1, column), leaving.gather(1, column)
        length = torch.hypot(own, shared)
        sound = length.square() > floor
        cos, sin = (own / length).where(sound, 1), (shared / length).where(sound, 0)
        factor[:, place] = cos * row + sin * leaving
        leaving = cos * leaving - sin * row
    return leaving
