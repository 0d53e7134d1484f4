"""The hinge loss of metric learning."""

import torch
from torch import Tensor

from dr4sr.data.batch import Batch
from dr4sr.losses.loss import Loss, Scores, Table
from dr4sr.losses.samplers import UNIFORM, Sampler

# Negatives are scored this many at a time, so that their vectors stay in cache.
_CHUNK_SIZE = 2048


class HingeLoss(Loss):
    """[margin + score(negative) − score(target)]₊, for the best scored of `draws` negatives.

    `rank_weighting` multiplies it by log(1 + the target's rank), as those draws estimate it.
    """

    def __init__(
        self, margin: float, draws: int, rank_weighting: bool, sampler: Sampler = UNIFORM
    ) -> None:
        super().__init__()
        self.margin, self.draws, self.rank_weighting = margin, draws, rank_weighting
        self.sampler = sampler

    def forward(self, queries: Tensor, batch: Batch, table: Table, similarity: Scores) -> Tensor:
        queries = queries.index_select(0, batch.example_rows)
        targets = batch.targets
        drawn = batch.tensor(self.sampler.own(batch, table, self.draws))
        scores = self._scores(queries, drawn, table, similarity) if self.draws > 1 else None
        hardest = drawn if scores is None else drawn.gather(1, scores.argmax(1, keepdim=True))
        positive, negative = similarity.pairs(queries, table(torch.stack([targets, hardest[:, 0]])))
        offset = self.margin * similarity.margins(queries) - positive
        losses = (offset + negative).relu()
        if self.rank_weighting:
            scores = negative[:, None] if scores is None else scores
            violators = (offset[:, None] + scores > 0).to(losses.dtype).mean(1)
            losses = losses * torch.log1p(len(table) * violators)
        return self.sampler.regularised(losses, table, targets, drawn)

    @torch.no_grad()
    def _scores(self, queries: Tensor, drawn: Tensor, table: Table, similarity: Scores) -> Tensor:
        size = max(_CHUNK_SIZE // self.draws, 1) if queries.is_cpu else len(queries)
        parts = zip(queries[:, None].split(size), drawn.split(size), strict=True)
        return torch.cat([similarity.pairs(block, table(items)) for block, items in parts])
