"""Fitting the teacher's network, on targets that its tables have not counted."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dr4sr.data.sequences import Ints, Sequences
from dr4sr.teacher.network import Teacher
from dr4sr.training.task import Task

# Enough for a network of two thousand weights. Their features take about 400 MB.
_MOST_EXAMPLES = 24_000
_PREFIXES_AT_ONCE = 16_000
_MOST_PREFIXES = 200_000


class RankerTask(Task[Ints]):
    """A softmax over the candidates of each prefix whose target is among them."""

    def __init__(
        self, teacher: Teacher, sequences: Sequences, ends: Ints, targets: Ints, batch_size: int
    ) -> None:
        super().__init__()
        self.ranker, self.batch_size, tables = teacher.ranker, batch_size, teacher.tables
        order = np.random.default_rng(0).permutation(len(ends))[:_MOST_PREFIXES]
        shape = 0, tables.candidate_count
        found = [(torch.empty(*shape, tables.feature_count).half(), *[torch.empty(shape)] * 2)]
        asked = 0
        while asked < len(order) and sum(len(part[0]) for part in found) < _MOST_EXAMPLES:
            part = order[asked : asked + _PREFIXES_AT_ONCE]
            asked += len(part)
            for block in tables.candidates(sequences, ends[part]):
                wanted = torch.from_numpy(targets[part[block.prefixes], None])
                hits = (block.items == wanted) & block.votes.isfinite()
                rows = hits.any(1)
                found.append((block.features[rows].half(), block.votes[rows], hits[rows].float()))
        self.features, self.votes, hits = (torch.cat(parts) for parts in zip(*found, strict=True))
        self.columns = hits.argmax(1)

    def batches(self, rng: np.random.Generator) -> Sequence[Ints]:
        count = len(self.columns)
        return np.array_split(rng.permutation(count), max(count // self.batch_size, 1))

    def loss(self, batch: Ints) -> Tensor:
        rows = torch.from_numpy(batch)
        parts = self.features, self.votes, self.columns
        features, votes, columns = (
            x.index_select(0, rows).to(self.ranker.mean.device) for x in parts
        )
        return F.cross_entropy(self.ranker(features.float(), votes), columns)
