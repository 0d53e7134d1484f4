"""GCE-GNN (Wang et al., 2020) as the DR4SR paper runs it: SASRec over graph-smoothed items."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, eye_array
from torch import Tensor, nn

from dr4sr.config.bounds import Bounds, Count, Rate
from dr4sr.data.batch import Batch
from dr4sr.data.pair_counts import pair_counts
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences
from dr4sr.models.model import ItemTable, Model
from dr4sr.models.sasrec import SASRec
from dr4sr.models.similarity import Dot
from dr4sr.nn.evaluation_cache import EvaluationCache
from dr4sr.nn.sparse import Rows, multiply, rows_of

_PARTS = ("offsets", "columns", "values")


def adjacency(sequences: Sequences, item_count: int, window: int) -> csr_array:
    """D⁻¹W + WD⁻¹, where W joins items within `window` positions by 1/distance, with self-loops."""
    counts = pair_counts(sequences, item_count, window)
    weights = csr_array(counts + counts.T + eye_array(item_count))
    # Dividing by the number of neighbours alone would let pairs that often repeat blow up.
    inverse = diags_array(1 / np.maximum(np.diff(weights.indptr), weights.sum(1)))
    return csr_array(inverse @ weights + weights @ inverse)


class _Smooth(torch.autograd.Function):
    """x + Ax + … + Aʰx. A is symmetric, so each derivative is the same map again."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, graph: Rows, hops: int) -> Tensor:
        ctx.arguments = graph, hops
        total = x = x.detach()
        for _ in range(hops):
            total = multiply(graph, total).add_(x)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Smooth.apply(gradient, *ctx.arguments), None, None


class Graph(nn.Module):
    def __init__(self, matrix: csr_array, hops: int) -> None:
        super().__init__()
        self.hops = hops
        for name, part in zip(_PARTS, rows_of(matrix), strict=True):
            self.register_buffer(name, part)

    def forward(self, vectors: Tensor) -> Tensor:
        return _Smooth.apply(vectors, tuple(map(self.get_buffer, _PARTS)), self.hops)

    def _load_from_state_dict(self, state: Mapping[str, Any], prefix: str, *rest: Any) -> None:
        # The stored graph may come from regenerated data, and have other edges.
        for name in (name for name in _PARTS if prefix + name in state):
            setattr(self, name, self.get_buffer(name).new_empty(state[prefix + name].shape))
        super()._load_from_state_dict(state, prefix, *rest)


class GCEGNN(Model):
    """The encoder reads smoothed embeddings, and its queries score the plain ones."""

    lazy_updates = False

    def __init__(
        self,
        item_count: int,
        histories: Sequences,
        width: int,
        max_length: int,
        graph: Literal["original", "regenerated"] = "original",
        window: Annotated[int, Bounds(1, 50)] = 2,
        hops: Annotated[int, Bounds(1, 10)] = 3,
        layers: Count = 2,
        heads: Count = 2,
        hidden: Count = 128,
        dropout: Rate = 0.5,
    ) -> None:
        encoder = SASRec(width, max_length, layers, heads, hidden, dropout)
        super().__init__(item_count, width, max_length, encoder, Dot())
        self.built_from, self.window = graph, window
        self.graph = Graph(adjacency(histories, item_count, window), hops)
        self.smoothed = EvaluationCache()

    def observe(self, draw: Callable[[], UserSequences]) -> None:
        if self.built_from == "regenerated":
            matrix = adjacency(draw().sequences, self.item_count, self.window)
            self.graph = Graph(matrix, self.graph.hops).to(self.device)
            self.smoothed.forget()

    def queries(self, batch: Batch, table: ItemTable) -> Tensor:
        return self.encoder(self._inputs(self.graph(table.vectors), batch), batch)

    def last_states(self, batch: Batch) -> Tensor:
        smoothed = self.smoothed(lambda: self.graph(self.items.weight), self.device)
        return self.encoder.last(self._inputs(smoothed, batch), batch)

    def _inputs(self, smoothed: Tensor, batch: Batch) -> Tensor:
        return smoothed.index_select(0, batch.items) / (self.graph.hops + 1)
