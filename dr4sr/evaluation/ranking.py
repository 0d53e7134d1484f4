"""The rank of each held-out item against the whole catalogue."""

from contextlib import nullcontext
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.dataset import HeldOut
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.data.windows import chunk_bounds
from dr4sr.evaluation.metrics import DEPTH, JUDGED_BY, MISS, per_user
from dr4sr.evaluation.scorer import Scorer, masked_scores, rows_per_block
from dr4sr.progress import progress
from dr4sr.ranks import shared_map

_ROWS_PER_CHUNK = 4096
_SCREENED_FROM = 2048
_SCREEN_BLOCK = 128


@torch.no_grad()
def rank_targets(scorer: Scorer, held_out: HeldOut, mask_history: bool, title: str = "") -> Ints:
    """Each target's rank from 1, or `MISS` past `DEPTH`. A `title` shows the progress.

    Ties and NaN count against the target, so neither can make a hit.
    """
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
        if scorer.item_count >= _SCREENED_FROM:
            contenders = _screen(scorer, queries, targets, hidden, rivals, column_of)
        ranks, size = np.full(len(targets), MISS), rows_per_block(scorer.item_count)
        for start in range(0, len(contenders), size):
            block = contenders[start : start + size]
            scores = masked_scores(scorer, queries[torch.from_numpy(block)], hidden.take(block))
            ranks[block] = _ranks(scores, torch.from_numpy(targets[block]).to(scores.device))
        report(bounds[1])
        return ranks

    bounds = chunk_bounds(np.minimum(histories.lengths, 64), _ROWS_PER_CHUNK)
    with progress(title, len(histories)) if title else nullcontext(id) as report:
        return np.concatenate(shared_map(rank_chunk, list(pairwise(bounds))))


def validation_score(
    scorer: Scorer, validation: HeldOut, mask_history: bool, most: int | None = None
) -> float:
    """The deciding metric, on a fixed sample of at `most` so many targets."""
    if most and len(validation.targets) > most:
        rows = np.random.default_rng(0).permutation(len(validation.targets))[:most]
        validation = validation.take(np.sort(rows))
    return float(per_user(rank_targets(scorer, validation, mask_history), JUDGED_BY).mean())


def _ranks(scores: Tensor, targets: Tensor) -> Ints:
    own = scores.gather(1, targets[:, None])
    # In place and as floats, because torch sums booleans slowly.
    ranks = scores.shape[1] - scores.lt_(own).sum(1).long()
    return torch.where(own[:, 0].isfinite() & (ranks <= DEPTH), ranks, MISS).cpu().numpy()


def _screen(
    scorer: Scorer, queries: Tensor, targets: Ints, hidden: Sequences, rivals: Ints, column_of: Ints
) -> Ints:
    """The queries still in the running. Most targets lose to `DEPTH` of the popular items alone."""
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
        beaten.append(scores.gt_(own.clone()).sum(1) >= DEPTH)
    return np.flatnonzero(~torch.cat(beaten).cpu().numpy())
