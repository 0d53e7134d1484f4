"""Keeping a table of embeddings inside a ball."""

import torch
from torch import Tensor, nn

from dr4sr.models.metric.distance import clip


class Ball:
    """After a lazy update, only the rows that it moved are projected."""

    def __init__(self, table: nn.Embedding, radius: float) -> None:
        self.table, self.radius = table, radius
        self._moved: Tensor | None = None
        table.weight.register_post_accumulate_grad_hook(self._note)
        self.project()

    def _note(self, weight: Tensor) -> None:
        assert weight.grad is not None
        self._moved = weight.grad._indices()[0] if weight.grad.is_sparse else None

    @torch.no_grad()
    def project(self) -> None:
        weight = self.table.weight
        if self._moved is None:
            weight.div_(weight.norm(dim=1, keepdim=True).div_(self.radius).clamp_(min=1))
        else:
            weight.index_copy_(
                0, self._moved, clip(weight.index_select(0, self._moved), self.radius)
            )
