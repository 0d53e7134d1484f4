"""The rank of each held-out item against the whole catalogue."""

from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.dataset import HeldOut
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import chunk_bounds
from dr4sr.evaluation.metrics import DEPTH, JUDGED_BY, MISS, cutoff, per_user
from dr4sr.evaluation.scorer import Scorer, masked_scores, rows_per_block
from dr4sr.progress import progress
from dr4sr.ranks import shared_map

_ROWS_PER_CHUNK = 4096
_SCREENED_FROM = 2048
_SCREEN_BLOCK = 128


@dataclass(frozen=True)
class Validation:
    """What a model is stopped and tuned by."""

    held_out: HeldOut
    mask_history: bool
    metric: str = JUDGED_BY

    def score(self, scorer: Scorer, most: int | None = None) -> float:
        """On a fixed sample of at `most` so many targets."""
        held_out = self.held_out
        if most and len(held_out.targets) > most:
            rows = np.random.default_rng(0).permutation(len(held_out.targets))[:most]
            held_out = held_out.take(np.sort(rows))
        ranks = rank_targets(scorer, held_out, self.mask_history, cutoff(self.metric))
        return float(per_user(ranks, self.metric).mean())


def rank_targets(
    scorer: Scorer,
    held_out: HeldOut,
    mask_history: bool,
    depth: int = DEPTH,
    fallback: Scorer | None = None,
    title: str = "",
) -> Ints:
    """Each target's rank from 1, or `MISS` past `depth`. A `title` shows the progress.

    Ties and NaN count against the target, so neither can make a hit. An item that the model does
    not know is a miss, and a history with no known item goes to `fallback`, as in serving.
    """
    held_out, ranks = held_out.within(scorer.item_count), np.full(len(held_out.targets), MISS)
    known, empty = held_out.targets < scorer.item_count, held_out.histories.lengths == 0
    for model, rows in (
        (scorer, np.flatnonzero(known & ~empty)),
        (fallback, np.flatnonzero(known & empty)),
    ):
        if model is not None and len(rows):
            part = held_out if len(rows) == len(ranks) else held_out.take(rows)
            ranks[rows] = _rank_known(model, part, mask_history, depth, title)
    return ranks


@torch.no_grad()
def _rank_known(
    scorer: Scorer, held_out: HeldOut, mask_history: bool, depth: int, title: str
) -> Ints:
    histories = held_out.histories
    counts = np.bincount(histories.items, minlength=scorer.item_count)
    rivals = np.argsort(-counts, kind="stable")[: scorer.item_count // 12]
    column_of = np.full(scorer.item_count, -1)
    column_of[rivals] = np.arange(len(rivals))

    def rank_chunk(bounds: tuple[int, int]) -> Ints:
        part = slice(*bounds)
        seen, targets = histories.take(part), held_out.targets[part]
        queries = scorer.encode(seen, held_out.users[part])
        hidden = seen if mask_history else seen.keep(np.zeros(len(seen.items), bool))
        contenders = np.arange(len(targets))
        if queries.is_cpu and scorer.item_count >= _SCREENED_FROM and depth < len(rivals):
            contenders = _screen(scorer, queries, targets, hidden, rivals, column_of, depth)
        ranks, size = np.full(len(targets), MISS), rows_per_block(scorer.item_count, queries.is_cpu)
        for start in range(0, len(contenders), size):
            block = contenders[start : start + size]
            scores = masked_scores(scorer, queries[torch.from_numpy(block)], hidden.take(block))
            ranks[block] = _ranks(scores, torch.from_numpy(targets[block]).to(scores.device), depth)
        report(bounds[1])
        return ranks

    on_gpu = str(getattr(scorer, "device", "cpu")) != "cpu"
    read = np.minimum(histories.lengths, getattr(scorer, "max_length", 64))
    bounds = chunk_bounds(read, _ROWS_PER_CHUNK * (16 if on_gpu else 1))
    with progress(title, len(histories)) if title else nullcontext(id) as report:
        return np.concatenate(shared_map(rank_chunk, list(pairwise(bounds))))


def _ranks(scores: Tensor, targets: Tensor, depth: int) -> Ints:
    own = scores.gather(1, targets[:, None])
    # In place and as floats, because torch sums booleans slowly.
    ranks = scores.shape[1] - scores.lt_(own).sum(1).long()
    return torch.where(own[:, 0].isfinite() & (ranks <= depth), ranks, MISS).cpu().numpy()


def _screen(
    scorer: Scorer,
    queries: Tensor,
    targets: Ints,
    hidden: Sequences,
    rivals: Ints,
    column_of: Ints,
    depth: int,
) -> Ints:
    """The queries still in the running. Most targets lose to `depth` of the popular items alone."""
    beaten = []
    for start in range(0, len(targets), _SCREEN_BLOCK):
        block = slice(start, start + _SCREEN_BLOCK)
        items = torch.from_numpy(np.concatenate([rivals, targets[block]])).to(queries.device)
        scores = scorer.score(queries[block], items)
        own, scores = scores[:, len(rivals) :].diagonal()[:, None], scores[:, : len(rivals)]
        seen = hidden.take(block)
        columns = column_of[seen.items]
        cells = (seen.owners[columns >= 0], columns[columns >= 0])
        scores[torch.from_numpy(cells[0]), torch.from_numpy(cells[1])] = -torch.inf
        beaten.append(scores.gt_(own.clone()).sum(1) >= depth)
    return np.flatnonzero(~torch.cat(beaten).cpu().numpy())
