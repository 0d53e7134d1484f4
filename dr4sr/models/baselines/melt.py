"""MELT (Kim et al., 2023): a SASRec that learns from head users and items how to mend the tail."""

import inspect
import math
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from dr4sr.config.bounds import Count, NonNegative, Rate, Share
from dr4sr.config.schema import Config
from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Ints, Sequences, offsets_of
from dr4sr.data.windows import chunk_bounds, windows
from dr4sr.models.model import ItemTable, Model
from dr4sr.models.sasrec import SASRec
from dr4sr.models.similarity import Dot
from dr4sr.nn.rounding import round_rows

_ROWS_AT_ONCE = 4096
# Normalised states are linearly dependent, so plain least squares has no single solution.
_RIDGE = 1e-3


class Head:
    """The largest `share` of some positive sizes at most: those above `threshold`."""

    def __init__(self, sizes: Ints, share: float) -> None:
        ranked = np.sort(sizes[sizes > 0])[::-1]
        self.threshold = int(ranked[int(share * len(ranked))]) if len(ranked) else 0
        self.members = np.flatnonzero(sizes > self.threshold)
        above = sizes[self.members] - self.threshold - 1
        self.places = above / above.max(initial=1)

    def draw(self, share: float, progress: float, rng: np.random.Generator) -> tuple[Ints, Tensor]:
        """Some members, and their weights in the curriculum, which moves from large to small."""
        count = min(math.ceil(share * len(self.members)), len(self.members))
        drawn = rng.choice(len(self.members), count, replace=False)
        weights = np.abs(np.sin(np.pi / 2 * (progress + self.places[drawn])))
        return self.members[drawn], torch.from_numpy(weights).float()


class Contexts:
    """An item's contexts are the prefixes, and the reversed suffixes, that end at it."""

    def __init__(self, histories: Sequences, item_count: int, max_length: int) -> None:
        runs = windows(histories, max_length, False)[0]
        backwards = Sequences.from_lengths(runs.items[::-1], runs.lengths[::-1])
        # A context is the prefix that ends at one of these sequences' rows.
        self.sequences = Sequences.concatenate([runs, backwards])
        self.counts = np.bincount(self.sequences.items, minlength=item_count)
        self._rows = np.argsort(self.sequences.items, kind="stable")
        self._starts = offsets_of(self.counts)

    def draw(self, items: Ints, most: int, rng: np.random.Generator) -> tuple[Sequences, Ints]:
        """From one to `most` distinct contexts of each item, item after item, and their number."""
        counts = self.counts[items]
        wanted = rng.integers(1, np.minimum(counts, most) + 1)
        picks = [rng.choice(n, k, replace=False) for n, k in zip(counts, wanted, strict=True)]
        places = np.concatenate([np.empty(0, np.int64), *picks])
        rows = self._rows[np.repeat(self._starts[items], wanted) + places]
        return Batch(self.sequences).prefixes(rows).sequences, wanted


class MELT(Model):
    original_only = own_similarity = True

    def __init__(
        self,
        item_count: int,
        histories: Sequences,
        width: int,
        max_length: int,
        user_weight: NonNegative = 0.1,
        item_weight: NonNegative = 0.4,
        head_users: Rate = 0.2,
        head_items: Rate = 0.22,
        curriculum_rounds: Count = 100,
        user_share: Share = 1.0,
        item_share: Share = 1.0,
        layers: Count = 2,
        heads: Count = 2,
        hidden: Count = 128,
        dropout: Rate = 0.5,
    ) -> None:
        encoder = SASRec(width, max_length, layers, heads, hidden, dropout)
        super().__init__(item_count, width, max_length, encoder, Dot())
        self.user_weight, self.item_weight = user_weight, item_weight
        self.curriculum_rounds = curriculum_rounds
        self.user_share, self.item_share = user_share, item_share
        self.head_users = Head(histories.lengths, head_users)
        self.head_items = Head(np.bincount(histories.items, minlength=item_count), head_items)
        self.user_map, self.item_map = nn.Linear(width, width), nn.Linear(width, width)
        self.histories, self.round = histories, 0

    @classmethod
    def pretraining(cls, config: Config) -> Config:
        shared = inspect.signature(SASRec).parameters
        args = {name: value for name, value in config.model.args.items() if name in shared}
        model = replace(config.model, name="sasrec", args=args)
        return replace(config, model=model, training=config.embedding.training)

    @cached_property
    def contexts(self) -> Contexts:
        return Contexts(self.histories, self.item_count, self.max_length)

    @torch.no_grad()
    def fit_maps(self, states: Tensor, items: Tensor) -> None:
        """The user map adds nothing, and the item map gives these items from these states."""
        inputs = torch.cat([states, states.new_ones(len(states), 1)], 1).cpu().double()
        gram = inputs.T @ inputs + _RIDGE * torch.eye(self.width + 1)
        solved = torch.linalg.solve(gram, inputs.T @ self.items.weight[items].cpu().double())
        self.item_map.weight.copy_(solved[:-1].T)
        self.item_map.bias.copy_(solved[-1])
        self.user_map.weight.zero_()
        self.user_map.bias.zero_()

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        plain = super().encode(histories, users)
        tail = torch.from_numpy(histories.lengths <= self.head_users.threshold).to(self.device)
        return torch.where(tail[:, None], plain + self.user_share * self.user_map(plain), plain)

    @torch.no_grad()
    def before_round(self, number: int) -> None:
        """Move each tail item's embedding towards what its contexts give."""
        self.round, means = number, self._context_means()
        seen = np.flatnonzero(self.contexts.counts)
        in_head = np.isin(seen, self.head_items.members)
        head, tail = (torch.from_numpy(seen[part]).to(self.device) for part in (in_head, ~in_head))
        if self.round == 0:  # Random maps would wipe out what the SASRec has learnt.
            self.fit_maps(means[head], head)
        if len(head):  # Without a head, the map has nothing to learn from.
            table = self.items.weight
            table[tail] = table[tail].lerp(self.item_map(means[tail]), self.item_share)

    def _context_means(self) -> Tensor:
        """Each item's mean state over all its contexts, without dropout."""
        sequences = self.eval().contexts.sequences
        sums = torch.zeros_like(self.items.weight)
        for bounds in pairwise(chunk_bounds(sequences.lengths, _ROWS_AT_ONCE)):
            batch = Batch(sequences.take(slice(*bounds)), device=self.device)
            sums.index_add_(0, batch.items, self.encoder(self.items(batch.items), batch))
        self.train()
        return sums / torch.from_numpy(self.contexts.counts).to(self.device)[:, None].clamp(min=1)

    def penalty(self, batch: Batch, table: ItemTable) -> Tensor:
        """The two branches. An epoch draws each head user and item about once."""
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        share = (len(batch.items) + len(batch)) / len(self.histories.items)
        for_users, for_items = self.branches(share, rng)
        return self.user_weight * for_users + self.item_weight * for_items

    def branches(self, share: float, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The losses of the user map and of the item map, on this `share` of each head."""
        progress = self.round / self.curriculum_rounds
        users, user_weights = self.head_users.draw(share, progress, rng)
        items, item_weights = self.head_items.draw(share, progress, rng)
        seen = self.contexts.counts[items] > 0
        items, item_weights = items[seen], item_weights[torch.from_numpy(seen)]
        whole = self.histories.take(users)
        lengths = rng.integers(1, max(self.head_users.threshold, 2), len(users))
        recent = whole.cut(whole.offsets[1:] - lengths, lengths)
        contexts, counts = self.contexts.draw(items, self.head_items.threshold, rng)
        parts = [whole, recent, contexts]
        states = self._states(Sequences.concatenate(parts))
        mapped = self.user_map(round_rows(states))[: len(states)]
        of_whole, _, of_contexts = states.split([len(part) for part in parts])
        _, from_recent, from_contexts = mapped.split([len(part) for part in parts])
        owners, counted, targets = (
            torch.from_numpy(array).to(self.device)
            for array in (np.repeat(np.arange(len(items)), counts), counts, items)
        )
        sums = states.new_zeros(len(items), self.width)
        means = sums.index_add(0, owners, of_contexts + from_contexts) / counted[:, None]
        return (
            _regression(from_recent, of_whole, user_weights),
            _regression(self.item_map(means), self.table()(targets), item_weights),
        )

    def _states(self, sequences: Sequences) -> Tensor:
        """SASRec's own output for each sequence, without the user map."""
        if not len(sequences):
            return self.items.weight.new_zeros(0, self.width)
        return super().encode(sequences)


def _regression(guesses: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    errors = (guesses - targets).square().mean(1)
    return (errors * weights.to(errors.device)).sum() / max(len(errors), 1)
