"""The best-scored items of each row of scores."""

import torch
from torch import Tensor


def top_candidates(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Items and scores [rows, count], best first. A slot that no item can fill scores -inf.

    Of equal scores the lower item index wins, so a short list is the start of a longer one.
    """
    count = min(count, scores.shape[1])
    best, items = scores.topk(min(count + 1, scores.shape[1]))
    # As in the evaluator, a score that is not finite never makes a list. They sort first.
    if not (best[:, 0] < torch.inf).all():
        return top_candidates(scores.nan_to_num(-torch.inf, -torch.inf, -torch.inf), count)
    tied = ((best[:, 1:] == best[:, :-1]) & (best[:, 1:] > -torch.inf)).any(1)
    best, items = best[:, :count], items[:, :count]
    if tied.any():
        items[tied] = _earliest(scores[tied], best[tied, -1:], count)
    return items, best


def _earliest(scores: Tensor, lowest: Tensor, count: int) -> Tensor:
    """The items above the `lowest` score that is listed, and then the first of those at it."""
    above, level = scores > lowest, scores == lowest
    listed = above | (level & (level.cumsum(1) <= count - above.sum(1, keepdim=True)))
    items = listed.nonzero()[:, 1].view(-1, count)
    return items.gather(1, scores.gather(1, items).argsort(descending=True, stable=True))
