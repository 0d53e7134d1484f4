"""Matrix factorisation, CML, LRML and TransCF."""

import torch
from torch import Tensor, nn

from dr4sr.config.bounds import Count, NonNegative
from dr4sr.data.batch import Batch
from dr4sr.data.dataset import SideData
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.models.metric.distance import Distance
from dr4sr.models.metric.relations import Relational
from dr4sr.models.metric.translation import Translated
from dr4sr.models.metric.users import UserModel
from dr4sr.models.model import ItemTable
from dr4sr.models.similarity import Dot
from dr4sr.nn.blocks import initialise


class MatrixFactorisation(UserModel):
    def __init__(self, item_count: int, user_count: int, width: int, max_length: int) -> None:
        super().__init__(item_count, user_count, width, max_length, Dot())


def covariance_penalty(points: Tensor) -> Tensor:
    """The sum of the squared covariances between different dimensions."""
    centred = points - points.mean(0)
    squares = (centred.T @ centred / len(points)).to(points.dtype).square()
    return squares.sum() - squares.diagonal().sum()


class CategoryNetwork(nn.Module):
    """An MLP from an item's set of categories to a point."""

    def __init__(self, categories: Sequences, hidden: int, width: int) -> None:
        super().__init__()
        self.categories = categories
        self.first = nn.Embedding(int(categories.items.max()) + 1, hidden)
        self.second = nn.Linear(hidden, width)
        initialise(self)

    def forward(self, sets: Batch) -> Tensor:
        parts = self.first(sets.items)
        sums = parts.new_zeros(len(sets), parts.shape[1]).index_add(0, sets.owners, parts)
        return self.second(sums.relu())


class CML(UserModel):
    """Hsieh et al., 2017. `features` pulls each target toward an MLP of its categories."""

    def __init__(
        self,
        item_count: int,
        user_count: int,
        width: int,
        max_length: int,
        side_data: SideData,
        covariance: NonNegative = 10.0,
        features: NonNegative = 0.0,
        hidden: Count = 128,
    ) -> None:
        super().__init__(item_count, user_count, width, max_length, Distance())
        self.covariance, self.features = covariance, features
        self.network: CategoryNetwork | None = None
        if features:
            if side_data.categories is None:
                raise UserError(
                    "model.args.features needs the items' categories, and these have none. "
                    "Give a table of them with --set data.catalogue=FILE."
                )
            self.network = CategoryNetwork(side_data.categories, hidden, width)

    def penalty(self, batch: Batch, table: ItemTable) -> Tensor | float:
        total: Tensor | float = 0.0
        items = table(batch.targets)
        if self.covariance:
            users = self.trained_users(batch)
            points = torch.cat([self.users(batch.tensor(users[users >= 0])), items])
            total = self.covariance * covariance_penalty(points)
        if self.network is not None:
            sets = Batch(self.network.categories.take(batch.examples.targets), device=batch.device)
            errors = (self.network(sets) - items).square().sum(1)
            total = total + self.features * (errors * (sets.lengths > 0)).mean()
        return total


class LRML(UserModel):
    """Tay et al., 2018. A negative has its own relation, as every item has in ranking."""

    def __init__(
        self,
        item_count: int,
        user_count: int,
        width: int,
        max_length: int,
        memories: Count = 20,
        squared: bool = False,
    ) -> None:
        similarity = Relational(width, memories, squared=squared)
        super().__init__(item_count, user_count, width, max_length, similarity)


class TransCF(UserModel):
    """Park et al., 2018."""

    similarity: Translated

    def __init__(
        self,
        item_count: int,
        histories: Sequences,
        width: int,
        max_length: int,
        pull: NonNegative = 0.1,
        neighbourhood: NonNegative = 0.1,
    ) -> None:
        similarity = Translated(item_count, histories, pull, neighbourhood)
        super().__init__(item_count, len(histories), width, max_length, similarity)

    def history_means(self, batch: Batch, table: ItemTable) -> Tensor:
        """For a trained user, the mean of all training items. Otherwise, of the prefix."""
        means, fallback = self.similarity.of_users(table.vectors), super().history_means
        return self.by_user(batch, ItemTable(means), lambda: fallback(batch, table))
