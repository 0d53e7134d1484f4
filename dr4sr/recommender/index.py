"""An approximate nearest-neighbour index over the items, from FAISS."""

import math
import sys

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.log import Marks
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.evaluation.scorer import Scorer
from dr4sr.models.model import Model
from dr4sr.progress import say

# A smaller catalogue is searched whole: it has too few items to learn cells and codes from.
_APPROXIMATE_FROM = 10_000
_RESCORED_PER_ITEM = 25
_PROBE_QUERIES, _PROBE_DEPTH, _WANTED_RECALL = 300, 10, 0.97
# A search fetches at most this many more items, in place of those that a list may not hold.
_MOST_SPARES = 200


class ItemIndex:
    """Inverted cells of 4-bit codes, whose best matches are scored again exactly.

    It searches as few cells as give `probes`, some typical queries, the wanted recall.
    """

    def __init__(self, vectors: Tensor, metric: str, probes: Tensor) -> None:
        try:
            import faiss
        except ModuleNotFoundError:
            raise UserError("An index needs FAISS: pip install 'dr4sr[index]'.") from None
        points, (count, width) = vectors.detach().numpy(), vectors.shape
        self._sign = 1 if metric == "dot" else -1
        measure = faiss.METRIC_INNER_PRODUCT if metric == "dot" else faiss.METRIC_L2
        self._index: faiss.Index = faiss.IndexFlat(width, measure)
        if count < _APPROXIMATE_FROM:
            self._index.add(points)
            return
        # Cells are formed by distance even for a dot product, under which long vectors would claim
        # most items. Only then are they searched by the model's own metric.
        centres, cells = faiss.IndexFlat(width, faiss.METRIC_L2), 2 * math.isqrt(count)
        codes = faiss.IndexIVFPQFastScan(centres, width, cells, width, 4, measure)
        codes.cp.spherical, codes.cp.max_points_per_centroid = False, 64
        self._index = faiss.IndexRefineFlat(codes)
        self._index.k_factor = _RESCORED_PER_ITEM
        self._index.train(points)
        self._index.add(points)
        centres.metric_type = measure
        exact = faiss.knn(probes.numpy(), points, _PROBE_DEPTH, measure)[1]
        for searched in np.unique(np.geomspace(1, cells, 24).round()):
            codes.nprobe = int(searched)
            found = self.search(probes, _PROBE_DEPTH)[0].numpy()
            if (found[:, :, None] == exact[:, None]).any(1).mean() >= _WANTED_RECALL:
                break

    @classmethod
    @torch.no_grad()
    def of(cls, scorer: Scorer, histories: Sequences) -> ItemIndex | None:
        """`histories` are the training sequences. None where FAISS cannot be loaded safely."""
        if not isinstance(scorer, Model) or scorer.similarity.metric is None:
            raise UserError(
                "An index serves models that score by a dot product or a plain distance, and this "
                "one does not. Leave out --index: it is then ranked exactly."
            )
        if sys.platform == "darwin":
            # The wheels of torch and FAISS each bring a libomp, and two in one process crash it.
            say("On macOS, FAISS cannot run beside torch, so items are ranked exactly instead.")
            return None
        users = np.random.default_rng(0).permutation(len(histories))[:_PROBE_QUERIES]
        # Half are asked as strangers, whose queries may lie elsewhere.
        known = np.where(np.arange(len(users)) % 2, users, -1)
        probes = scorer.encode(histories.take(users), known)
        return cls(scorer.table().vectors, scorer.similarity.metric, probes)

    def search(self, queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Items and the model's scores [queries, count], best first. An empty slot has item -1."""
        values, items = self._index.search(queries.numpy(), count)
        return torch.from_numpy(items), torch.from_numpy(self._sign * values)

    def candidates(
        self, queries: Tensor, count: int, closed: Marks | None, hidden: list[Sequences]
    ) -> tuple[Marks, Tensor, Tensor]:
        """Which queries have `count` matches that are not `closed` or `hidden`, and the matches."""
        barred = sum(int(lists.lengths.max()) for lists in hidden)
        barred += 0 if closed is None else int(closed.sum())
        items, scores = self.search(queries, count + min(barred, _MOST_SPARES))
        found, size = items.numpy(), self._index.ntotal
        usable = found >= 0 if closed is None else (found >= 0) & ~closed[found]
        for lists in hidden:
            keys = np.arange(len(found))[:, None] * size + found
            usable &= ~np.isin(keys, lists.owners * size + lists.items)
        full = usable.sum(1) >= count
        kept = torch.from_numpy(usable & (usable.cumsum(1) <= count) & full[:, None])
        return full, items[kept].view(-1, count), scores[kept].view(-1, count)
