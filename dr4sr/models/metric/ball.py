"""Keeping a table of embeddings inside a ball."""

import torch
from torch import Tensor, nn

from dr4sr.models.metric.distance import clip


class Ball:
    """After a sparse update, only the updated rows are projected."""

    def __init__(self, table: nn.Embedding, radius: float) -> None:
        self.table, self.radius = table, radius
        self._updated_rows: Tensor | None = None
        table.weight.register_post_accumulate_grad_hook(self._record_rows)
        self.project()

    def _record_rows(self, weight: Tensor) -> None:
        assert weight.grad is not None
        self._updated_rows = weight.grad._indices()[0] if weight.grad.is_sparse else None

    @torch.no_grad()
    def project(self) -> None:
        weight, rows = self.table.weight, self._updated_rows
        if rows is None:
            weight.div_(weight.norm(dim=1, keepdim=True).div_(self.radius).clamp_(min=1))
        else:
            weight.index_copy_(0, rows, clip(weight.index_select(0, rows), self.radius))
