"""Fast greedy MAP (Chen et al., NeurIPS 2018), batched over users.

Each pick maximises θ·relevance + (1 − θ)·log d², where d² is the factor by which the candidate
would grow the determinant of the list.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

# Users are taken in groups whose features fit in a processor's cache.
_NUMBERS_PER_GROUP = 2**22
_NUMBERS_PER_GPU_GROUP = 2**27


class Selection(NamedTuple):
    picks: Tensor
    # Each pick's bonus + log d², or -inf where the list was filled by relevance.
    gains: Tensor
    # [users, k − 1, n]: what each pick but the last explains of each candidate. Not with a window.
    factor: Tensor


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
    bonus = relevance_weight(theta) * relevance.to(diagonal.dtype)
    return select(bonus, diagonal.clone(), rows, k, window).picks


def relevance_weight(theta: float) -> float:
    """Relevance's weight against log d². It is never 0, so relevance still breaks ties."""
    return max(theta / (1 - theta), 1e-12)


def select(
    bonus: Tensor, residual: Tensor, rows: Callable[[Tensor], Tensor], k: int, window: int | None
) -> Selection:
    """Pick by `bonus + log(residual)`, using both up."""
    count, n = bonus.shape
    # Below this, d² is rounding error.
    floor = max(1e-10, 100 * torch.finfo(residual.dtype).eps) * residual.amax(1, keepdim=True)
    memory = k if window is None else min(k, window)
    factor = residual.new_empty(count, memory, n)
    slots = torch.arange(count * memory, device=bonus.device).view(count, memory)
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
            own = factor[:, :depth].gather(2, pick[:, None].expand(-1, depth, 1))[..., 0]
            # A product of one row with a matrix for each user, which `bmm` does far more slowly.
            known = slots[:, :depth], factor.view(-1, n)
            row -= embedding_bag(*known, mode="sum", per_sample_weights=own)
        row.scatter_(1, pick, residual.gather(1, pick)).mul_(square.rsqrt())
        factor[:, depth] = row
        residual.addcmul_(row, row, value=-1)
        if depth == memory - 1:
            residual += _forget_oldest(factor, picks[len(picks) - depth :], floor).square()
    return Selection(torch.cat(picks, 1), torch.cat(gains, 1), factor[:, : k - 1])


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
