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
_CPU_GROUP_ELEMENTS = 2**21
_GPU_GROUP_ELEMENTS = 2**27


class Selection(NamedTuple):
    picks: Tensor
    # Each pick's bonus + log d², or -inf where the list was filled by relevance.
    gains: Tensor
    # [users, k − 1, n]: the Cholesky rows of all picks but the last. Invalid with a window.
    factor: Tensor


def user_groups(users: Tensor, elements_per_user: int) -> tuple[Tensor, ...]:
    """Split user indices so that working memory stays bounded."""
    budget = _CPU_GROUP_ELEMENTS if users.is_cpu else _GPU_GROUP_ELEMENTS
    return users.split(max(1, budget // max(1, elements_per_user))) if len(users) else ()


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
    picks span the remaining candidates, the list is filled by relevance.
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
    """Pick by `bonus + log(residual)`. Both are overwritten."""
    count, n = bonus.shape
    # Below this, d² is rounding error.
    floor = max(1e-10, 100 * torch.finfo(residual.dtype).eps) * residual.amax(1, keepdim=True)
    memory = k if window is None else min(k, window)
    factor = residual.new_empty(count, memory, n)
    slots = torch.arange(count * memory, device=bonus.device).view(count, memory)
    picks, gains = [], []
    for step in range(k):
        gain, pick = residual.clamp(min=1e-30).log_().add_(bonus).max(1, keepdim=True)
        pivot = residual.gather(1, pick)
        if (pivot <= floor).any() or gain.isinf().any():
            gain, pick = (bonus + residual.log()).where(residual > floor, -math.inf).max(1, True)
            best_bonus, fallback = bonus.max(1, keepdim=True)
            pick = pick.where(gain > -math.inf, fallback)
            # An infinite pivot makes the new row of the factor zero.
            pivot = residual.gather(1, pick).where(gain > -math.inf, math.inf)
            picks.append(pick.masked_fill(best_bonus == -math.inf, -1))
        else:
            picks.append(pick)
        gains.append(gain)
        if step == k - 1:
            break
        bonus.scatter_(1, pick, -math.inf)
        depth = min(step, memory - 1)
        row = rows(pick[:, 0])
        if depth:
            weights = factor[:, :depth].gather(2, pick[:, None].expand(-1, depth, 1))[..., 0]
            # A batched vector-matrix product, for which `bmm` is far slower.
            bags = slots[:, :depth], factor.view(-1, n)
            row -= embedding_bag(*bags, mode="sum", per_sample_weights=weights)
        row.scatter_(1, pick, residual.gather(1, pick)).mul_(pivot.rsqrt())
        factor[:, depth] = row
        residual.addcmul_(row, row, value=-1)
        if depth == memory - 1:
            residual += _drop_oldest(factor, picks[len(picks) - depth :], floor).square()
    return Selection(torch.cat(picks, 1), torch.cat(gains, 1), factor[:, : k - 1])


def _drop_oldest(factor: Tensor, kept: list[Tensor], floor: Tensor) -> Tensor:
    """Remove the Cholesky factor's first row by Givens rotations, and return that row, rotated."""
    dropped = factor[:, 0].clone()
    for index, pick in enumerate(kept):
        row, column = factor[:, index + 1], pick.clamp(min=0)
        a, b = row.gather(1, column), dropped.gather(1, column)
        length = torch.hypot(a, b)
        nonzero = length.square() > floor
        cos, sin = (a / length).where(nonzero, 1), (b / length).where(nonzero, 0)
        factor[:, index] = cos * row + sin * dropped
        dropped = cos * dropped - sin * row
    return dropped
