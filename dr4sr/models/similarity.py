"""How a query scores an item. Higher is better."""

import torch
from torch import Tensor, nn

from dr4sr.nn.partition import EXCLUDED, Cells, log_partition


class Similarity(nn.Module):
    def pairs(self, queries: Tensor, vectors: Tensor) -> Tensor:
        """[..., d] with [..., d], which broadcast, to [...]."""
        raise NotImplementedError

    def table(self, queries: Tensor, vectors: Tensor) -> Tensor:
        """Every query [n, d] with every item [m, d], to [n, m]."""
        raise NotImplementedError

    def log_partition(
        self, queries: Tensor, vectors: Tensor, bias: Tensor, excluded: Cells
    ) -> Tensor:
        """The log-sum-exp of each row of `table + bias`, without the `excluded` cells."""
        logits = self.table(queries, vectors) + bias
        return logits.index_put(excluded, logits.new_tensor(EXCLUDED)).logsumexp(1)


class Dot(Similarity):
    def pairs(self, queries: Tensor, vectors: Tensor) -> Tensor:
        return (queries * vectors).sum(-1)

    def table(self, queries: Tensor, vectors: Tensor) -> Tensor:
        return torch.mm(queries, vectors.T)

    def log_partition(
        self, queries: Tensor, vectors: Tensor, bias: Tensor, excluded: Cells
    ) -> Tensor:
        return log_partition(queries, vectors, bias, excluded)
