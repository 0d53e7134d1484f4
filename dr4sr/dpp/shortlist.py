"""Exact greedy MAP that prunes most candidates by an upper bound on their gain.

A list is picked from a shortlist of the most relevant. As log d² is at most 0, a candidate whose
relevance alone is below the gain of every pick could not have been picked. The others are checked
against all picks at once, and only a user for whom one of them wins gets a longer shortlist.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from dr4sr.dpp.greedy import Selection, by_relevance, relevance_weight, select, user_groups
from dr4sr.dpp.kernels import Kernel

# One matrix product gives rows about this many times faster than a product per row.
_MATMUL_SPEEDUP = 4
# Users are batched by their number of unpruned candidates, so that few slots are padding.
_CHECK_BATCH_SIZE = 128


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
    """`greedy_map` for `candidates` [users, n], which index unit `features` [items, d]."""
    count, n = relevance.shape
    k = min(k, n)
    if theta == 1 or k == 0:
        return by_relevance(relevance, k)
    lists = candidates.new_empty(count, k)

    def attempt(users: Tensor, size: int) -> Tensor:
        """Fill in these users' lists. Return 0 for a proven one, or else a size to try next."""
        bonus = relevance.index_select(0, users).to(features.dtype).mul_(relevance_weight(theta))
        best, shortlist = bonus.topk(size, dim=1, sorted=False)
        vectors = torch.embedding(features, candidates.take(n * users[:, None] + shortlist))
        found = select(best, torch.ones_like(best), cosine_rows(vectors, kernel, k), k, window)
        picks = found.picks.clamp(min=0)
        chosen = shortlist.gather(1, picks)
        lists[users] = chosen.masked_fill(found.picks < 0, -1)
        bonus.scatter_(1, shortlist, -math.inf)
        lowest = found.gains.amin(1, keepdim=True)
        unpruned = torch.gt(bonus, lowest, out=torch.empty_like(bonus)).sum(1).long()
        # Where nothing is pruned, the check would cost about as much as it could save.
        to_check = ((unpruned > 0) & (unpruned < n - size) & (window is None)).nonzero()[:, 0]
        for part in _batches_by_count(to_check, unpruned):
            top, columns = bonus.index_select(0, part).topk(int(unpruned[part].max()), dim=1)
            items = candidates.take(n * users[part, None] + torch.cat([chosen[part], columns], 1))
            subset = Selection(picks[part], found.gains[part], found.factor.index_select(0, part))
            unpruned[part] = _last_winner(top, torch.embedding(features, items), kernel, subset)
        return (size + unpruned).clamp(max=n) * (unpruned > 0)

    needed, size = candidates.new_ones(count), 2 * k
    while needed.any():
        size = min(size, n)
        pending = ((needed > 0) & (needed <= size)).nonzero()[:, 0]
        for users in user_groups(pending, size * features.shape[1]):
            needed[users] = attempt(users, size)
        size *= 2
    return lists


def cosine_rows(vectors: Tensor, kernel: Kernel, k: int) -> Callable[[Tensor], Tensor]:
    """A function from one pick per user to its similarity with each of `vectors` [users, n, d].

    It is meant to be called k times.
    """
    count, n, _ = vectors.shape
    starts = n * torch.arange(count, device=vectors.device)
    if n <= _MATMUL_SPEEDUP * k:
        cosines = (vectors @ vectors.mT).flatten(0, 1)
        return lambda picks: kernel(cosines.index_select(0, starts + picks))
    flat = vectors.flatten(0, 1)
    return lambda picks: kernel((flat.index_select(0, starts + picks)[:, None] @ vectors.mT)[:, 0])


def _batches_by_count(users: Tensor, unpruned: Tensor) -> tuple[Tensor, ...]:
    return users[unpruned[users].argsort()].split(_CHECK_BATCH_SIZE) if len(users) else ()


def _last_winner(bonus: Tensor, vectors: Tensor, kernel: Kernel, found: Selection) -> Tensor:
    """The rank, from 1, of the last unpruned candidate that would have beaten a pick, or 0.

    `vectors` has the k picks and then those candidates. The first pick goes by relevance alone.
    """
    k = found.picks.shape[1]
    earlier = found.picks[:, None, :-1].expand(-1, k - 1, -1)
    lower = found.factor.gather(2, earlier).mT
    similarities = kernel(vectors[:, : k - 1] @ vectors[:, k:].mT)
    explained = torch.linalg.solve_triangular(lower, similarities, upper=False).square_().cumsum(1)
    gains = (1 - explained).clamp_(min=1e-30).log_().sub_(found.gains[:, 1:, None]).amax(1) + bonus
    # A list that was filled by relevance has no factor, and its NaN must count as a win.
    wins = ~(gains <= 0) & (bonus > -math.inf)
    return (wins * torch.arange(1, bonus.shape[1] + 1, device=bonus.device)).amax(1)
