"""Greedy MAP under the kernel CCᵀ + ridge·I, where C marks each item's categories.

The rows of C are not normalised, so an item gains more the more new categories it brings.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.sequences import Ints, Sequences
from dr4sr.dpp.greedy import greedy_map_rows, user_groups
from dr4sr.rerank.base import Reranker

# The ridge, as a multiple of an item's mean number of categories. Chosen on validation.
RIDGE = 4
# A duplicate costs about 1 / SCALE of log determinant, so relevance is divided by SCALE.
SCALE = (1 + RIDGE) ** 2


@dataclass(frozen=True, eq=False)
class CoverDpp(Reranker):
    categories: Sequences = field(kw_only=True)
    usual_strength = 0.25

    @cached_property
    def _label_count(self) -> int:
        return int(self.categories.items.max(initial=0)) + 1

    def order(self, candidates: Tensor, relevance: Tensor, k: int) -> Tensor:
        mean_length = max(len(self.categories.items) / len(self.categories), 1)
        size = self._label_count + int(candidates.shape[1] * (k + 4 * mean_length))
        theta, window, lists = 1 - self.strength, self.config.window, []
        for users in user_groups(torch.arange(len(candidates)), size):
            items, scaled = candidates[users].cpu().numpy(), relevance[users].cpu() / SCALE
            diagonal = torch.from_numpy(
                self.categories.lengths[items] + RIDGE * mean_length
            ).float()
            lists.append(greedy_map_rows(scaled, diagonal, self._rows(items), k, theta, window))
        return torch.cat(lists).to(candidates.device)

    def _rows(self, items: Ints) -> Callable[[Tensor], Tensor]:
        """From one pick per user to how many categories it shares with each of `items`."""
        (count, n), labels = items.shape, self._label_count
        found, marks = self.categories.take(items.ravel()), np.zeros(count * labels, bool)
        cells = found.owners // n * labels + found.items

        def rows(picks: Tensor) -> Tensor:
            picked = self.categories.take(items[np.arange(count), picks.numpy()])
            marked = picked.owners * labels + picked.items
            marks[marked] = True
            shared = np.bincount(found.owners, marks[cells], count * n)
            marks[marked] = False
            return torch.from_numpy(shared).view(count, n).float()

        return rows
