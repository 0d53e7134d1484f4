"""The interface of a loss."""

from typing import Protocol

from torch import Tensor, nn

from dr4sr.data.batch import Batch
from dr4sr.nn.partition import Cells


class Table(Protocol):
    """The items' vectors, as `models.ItemTable` gives them."""

    @property
    def vectors(self) -> Tensor: ...

    def __len__(self) -> int: ...

    def __call__(self, items: Tensor) -> Tensor: ...

    def points(self, items: Tensor) -> Tensor: ...


class Scores(Protocol):
    """A model's `Similarity`."""

    def pairs(self, queries: Tensor, vectors: Tensor) -> Tensor: ...

    def table(self, queries: Tensor, vectors: Tensor) -> Tensor: ...

    def margins(self, queries: Tensor) -> Tensor | float: ...

    def log_partition(
        self, queries: Tensor, vectors: Tensor, bias: Tensor, excluded: Cells
    ) -> Tensor: ...


class Loss(nn.Module):
    def forward(self, queries: Tensor, batch: Batch, table: Table, similarity: Scores) -> Tensor:
        """One value for each of `batch.examples`, from `queries` [T, d]."""
        raise NotImplementedError
