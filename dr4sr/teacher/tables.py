"""From a prefix to its candidates and their features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor, nn

from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import chunk_bounds
from dr4sr.teacher.content import similar_cells
from dr4sr.teacher.counts import (
    ITEM_VALUES,
    PAIR_VALUES,
    item_values,
    lift_table,
    pair_cells,
    two_hop_cells,
)
from dr4sr.teacher.events import Events
from dr4sr.teacher.factors import factorise
from dr4sr.teacher.neighbours import Neighbours

_PAIR_WIDTH, _HOP_WIDTH, _CONTENT_WIDTH = 96, 48, 48
# Of the factors of mutual lift, fine and coarse, and of lift.
_RANKS = (128, 32, 128)
_POOLINGS = 4
# How far back a prefix's own items are masked, or offered as repeats.
_HISTORY = 1000
# A block's last items, and the cells of its scratch table with a column for each item.
_ITEMS_PER_BLOCK = 1024
_SCRATCH = 1 << 25
# The prefixes whose candidates' vectors fit in a processor's cache.
_IN_CACHE = 6
_PREFIX_VALUES = 3


@dataclass(frozen=True)
class Candidates:
    # Which of the prefixes that were asked for these are.
    prefixes: Ints
    # [prefixes, candidates]. A place that holds no candidate has a vote of -inf.
    items: Tensor
    votes: Tensor
    # [prefixes, candidates, features]
    features: Tensor


class Tables(nn.Module):
    item_values: Tensor
    prior: Tensor
    # For each item: its factors and then its content, and its factor as the earlier of a pair.
    vectors: Tensor
    earlier: Tensor

    def __init__(
        self, item_count: int, widths: Sequence[int], candidates: int, recent: int, mask: bool
    ) -> None:
        """`widths` are those of each kind of content. With `mask`, no item is ever repeated."""
        super().__init__()
        self.item_count, self.recent, self.mask = item_count, recent, mask
        self.ranks, self.widths = [min(rank, item_count) for rank in _RANKS], list(widths)
        self.candidate_count = min(candidates, item_count)
        self.pairs = Neighbours(item_count, _PAIR_WIDTH, len(PAIR_VALUES))
        self.hops = Neighbours(item_count, _HOP_WIDTH, 1)
        self.onward = Neighbours(item_count, _HOP_WIDTH, 1)
        self.similar = Neighbours(item_count, _CONTENT_WIDTH * bool(widths), 1)
        self.register_buffer("item_values", torch.zeros(item_count + 1, ITEM_VALUES))
        self.register_buffer("prior", torch.zeros(item_count + 1))
        self.register_buffer("vectors", torch.zeros(item_count + 1, sum([*self.ranks, *widths])))
        self.register_buffer("earlier", torch.zeros(item_count + 1, self.ranks[2]))

    @property
    def _tables(self) -> list[Neighbours]:
        return [self.pairs, self.hops, self.onward, *[self.similar] * bool(self.widths)]

    @property
    def feature_count(self) -> int:
        pooled = sum(table.values.shape[2] for table in self._tables) + len(
            self.ranks + self.widths
        )
        return _POOLINGS * (pooled + (not self.mask)) + ITEM_VALUES + _PREFIX_VALUES

    def count(self, events: Events) -> None:
        self.pairs.fill(pair_cells(events))
        lift = lift_table(events)
        mutual = csr_array(lift + lift.T)
        self.hops.fill(two_hop_cells(mutual, onward=False))
        self.onward.fill(two_hop_cells(lift, onward=True))
        fine, coarse, later = self.vectors[:-1, : sum(self.ranks)].split(self.ranks, 1)
        for factors in (fine, coarse):
            factors.copy_(factorise(mutual, factors.shape[1])[0])
        self.earlier[:-1], later[:] = factorise(lift, later.shape[1])
        self.item_values[:-1] = torch.from_numpy(item_values(events))
        # Lately popular items fill the places that no neighbour takes.
        self.prior[:] = 0.1 * self.item_values[:, 2] + 0.02 * self.item_values[:, 0]
        self.prior[-1] = -torch.inf

    def add_items(self, count: int) -> None:
        """Items with no events, which can be candidates only as repeats."""
        if not count:
            return
        known, self.item_count = self.item_count, self.item_count + count
        for part in (self, *self.children()):
            for name, rows in list(part.named_buffers(recurse=False)):
                setattr(part, name, torch.cat([rows, rows[-1:].expand(count, *rows.shape[1:])]))
            if isinstance(part, Neighbours):
                part.items[part.items == known] = self.item_count
        self.item_values[known:-1] = torch.from_numpy(
            item_values(Events(Sequences.from_lists([]), 1))
        )
        self.prior[known:-1] = -1e-3

    def read_content(self, kinds: Sequence[Tensor]) -> None:
        if kinds:
            self.vectors[:-1, sum(self.ranks) :] = joint = torch.cat(list(kinds), 1)
            jitter = torch.rand(self.item_count, generator=torch.Generator().manual_seed(0))
            joint = joint / len(kinds) ** 0.5
            self.similar.fill(similar_cells(joint, 1e-3 * jitter, _CONTENT_WIDTH))

    @torch.no_grad()
    def candidates(self, sequences: Sequences, ends: Ints) -> Iterator[Candidates]:
        """For the prefixes that end at the rows `ends`, in blocks of similar lengths."""
        lengths = sequences.positions[ends] + 1
        order = np.argsort(lengths, kind="stable")
        least = _ITEMS_PER_BLOCK * self.item_count // _SCRATCH + 1
        costs = np.maximum(np.minimum(lengths[order], self.recent), least) + 2
        bounds = chunk_bounds(costs, _ITEMS_PER_BLOCK)
        scratch = torch.empty(
            int(np.diff(bounds).max(initial=0)), self.item_count + 1, dtype=torch.int32
        )
        popular = self.prior.topk(self.candidate_count)[1]
        for low, high in pairwise(bounds):
            part = order[low:high]
            ages = np.arange(min(int(lengths[part].max()), _HISTORY))
            rows = np.maximum(ends[part, None] - ages, 0)
            history = np.where(ages < lengths[part, None], sequences.items[rows], self.item_count)
            yield Candidates(part, *self._block(torch.from_numpy(history), popular, scratch))

    def _block(self, history: Tensor, popular: Tensor, scratch: Tensor) -> tuple[Tensor, ...]:
        """`history` is [prefixes, ages]: the latest item first, and padded."""
        size, count, last = len(history), self.candidate_count, history[:, : self.recent]
        ages = torch.arange(history.shape[1]).float()
        present = (history < self.item_count).float()
        # The last item alone, two decays, and all evenly.
        pooling = torch.stack([ages == 0, 0.6**ages, 1 / (1 + ages), ages * 0 + 0.2])
        recency = pooling[2, : self.recent, None]

        # Each prefix's offers: its last items' neighbours, its own items and the popular ones.
        offers = [F.embedding(last, table.items).flatten(1) for table in self._tables]
        votes = [(F.embedding(last, table.votes) * recency).flatten(1) for table in self._tables]
        own = (-torch.inf if self.mask else 3 / (1 + ages).sqrt()) * torch.ones_like(present)
        items = torch.cat([*offers, history, popular.expand(size, -1)], 1)
        places = torch.arange(items.shape[1], dtype=torch.int32).expand(size, -1)
        # An item's offers are summed at one of their places, whatever the catalogue's size.
        home = scratch[:size].scatter_(1, items, places).gather(1, items).long()
        totals = torch.where(home == places, self.prior.take(items), -torch.inf)
        totals.scatter_add_(1, home, torch.cat([*votes, own, torch.zeros(size, count)], 1))
        best = torch.from_numpy(np.argpartition(totals.numpy(), -count, 1)[:, -count:])
        chosen = items.gather(1, best)
        # Each offer's column among the candidates, or one more.
        columns = torch.full_like(home, count).scatter_(
            1, best, torch.arange(count).expand(size, -1)
        )
        *by_table, repeats, _ = columns.gather(1, home).split(
            [*(part.shape[1] for part in offers), history.shape[1], count], 1
        )

        weights = pooling[:, : self.recent]
        features = [
            self._pooled(table, last, found.unflatten(1, (last.shape[1], -1)), weights)
            for table, found in zip(self._tables, by_table, strict=True)
        ]
        features.append(self._cosines(last, chosen, weights))
        if not self.mask:
            index = repeats[:, :, None].expand(-1, -1, _POOLINGS)
            sums = torch.zeros(size, count + 1, _POOLINGS)
            features.append(sums.scatter_add_(1, index, pooling.T.expand_as(index))[:, :-1].sqrt())
        lengths = present.sum(1)
        ordered = history.sort(1)[0]
        repeated = ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] < self.item_count)).sum(1)
        prefix = [lengths.log(), self.item_values[last[:, 0], 0], repeated / lengths]
        features.append(F.embedding(chosen, self.item_values))
        features.append(torch.stack(prefix, 1)[:, None].expand(-1, count, -1))
        return chosen.clamp(max=self.item_count - 1), totals.gather(1, best), torch.cat(features, 2)

    def _pooled(self, table: Neighbours, last: Tensor, columns: Tensor, weights: Tensor) -> Tensor:
        """[prefixes, candidates, poolings × values], from each neighbour's column."""
        (width, kinds), count = table.values.shape[1:], self.candidate_count
        if kinds == 1:  # Moving the neighbours' values costs less than looking up each candidate's.
            own = F.embedding(last, table.values[:, :, 0]).float()
            values = torch.zeros(*last.shape, count + 1).scatter_(2, columns, own)
        else:
            cells = torch.full((*last.shape, count + 1), self.item_count * width)
            cells.scatter_(2, columns, last[:, :, None] * width + torch.arange(width))
            values = F.embedding(cells, table.values.flatten(0, 1)).flatten(2).float()
        return (weights @ values).mT[:, : count * kinds].reshape(len(last), count, -1)

    def _cosines(self, last: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
        """[prefixes, candidates, poolings × kinds of vector]."""
        sizes = self.ranks + self.widths
        queries = weights @ F.embedding(last, self.vectors)
        queries.split(sizes, 2)[2].copy_(weights @ F.embedding(last, self.earlier))
        found = []
        for own, items in zip(queries.split(_IN_CACHE), chosen.split(_IN_CACHE), strict=True):
            keys = F.embedding(items, self.vectors).mT.split(sizes, 1)
            found.append(torch.cat(list(map(torch.bmm, own.split(sizes, 2), keys, strict=True)), 1))
        return torch.cat(found).mT
