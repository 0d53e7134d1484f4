"""The kernel K = VVᵀ of the DSL and CDSL losses, learned from training sequences alone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from dr4sr.config.diversity import DiversityKernelConfig
from dr4sr.config.schedule import Schedule
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.dpp.kernels import Linear, restrict, similarity_matrix
from dr4sr.dpp.likelihood import log_det
from dr4sr.errors import UserError
from dr4sr.rerank.features import category_features
from dr4sr.training.task import Task

SCHEDULE = Schedule(learning_rate=1e-2, max_rounds=5, precision="float32")


def diverse_sets(
    train: Sequences, categories: Sequences | None, size: int, rng: np.random.Generator
) -> Ints:
    """One set of up to `size` items from each sequence that can give two, padded with -1.

    The sequence is read in random order, and an item joins if it brings a new category. An item
    with no category counts as a category of its own.
    """
    items = train.items[np.lexsort((rng.random(len(train.items)), train.owners))]
    rows, labels = np.arange(len(items)), items
    if categories is not None:
        found = categories.take(items)
        unlabelled = found.lengths == 0
        rows = np.concatenate([found.owners, rows[unlabelled]])
        labels = np.concatenate([found.items + len(categories), items[unlabelled]])
    keys = train.owners[rows] * (labels.max(initial=0) + 1) + labels
    selected = np.zeros(len(items), dtype=bool)
    selected[rows[np.unique(keys, return_index=True)[1]]] = True
    sets = Sequences(items, train.offsets).keep(selected)
    sets = sets.keep(sets.positions < size)
    table = np.full((len(sets), size), -1)
    table[sets.owners, sets.positions] = sets.items
    return table[sets.lengths >= 2]


class DiversityKernelTask(Task[tuple[Tensor, Tensor]]):
    """Give a diverse set from one user's history a larger log det than a random set of its size.

    With categories, V starts from them, so items of one category start similar.
    """

    def __init__(
        self,
        train: Sequences,
        item_count: int,
        categories: Sequences | None,
        config: DiversityKernelConfig,
    ) -> None:
        super().__init__()
        self.sequences, self.config = train, config
        self.categories = categories if config.use_categories else None
        initial = normalize(torch.randn(item_count, config.width))
        if self.categories is not None:
            features = category_features(self.categories, config.width)
            initial *= 0.5
            initial[:, : features.shape[1]] += features
        self.rows = nn.Parameter(initial)

    def vectors(self) -> Tensor:
        """The unit rows V, for `dr4sr.dpp.likelihood.set_loss`."""
        return normalize(self.rows.detach())

    def batches(self, rng: np.random.Generator) -> Sequence[tuple[Tensor, Tensor]]:
        sets = diverse_sets(self.sequences, self.categories, self.config.set_size, rng)
        if not len(sets):
            # One category may cover all of each user's items, and distinct items are then enough.
            sets = diverse_sets(self.sequences, None, self.config.set_size, rng)
        if not len(sets):
            raise UserError(
                "The diversity kernel needs a training sequence with two distinct items."
            )
        sets = rng.permutation(sets)
        random = np.where(sets >= 0, rng.integers(len(self.rows), size=sets.shape), -1)
        parts = (torch.from_numpy(table).split(self.config.batch_size) for table in (sets, random))
        return list(zip(*parts, strict=True))

    def loss(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        sets = torch.stack(tuple(batch)).to(self.rows.device)
        vectors = normalize(torch.embedding(self.rows, sets.clamp(min=0)), dim=-1)
        diverse, random = log_det(restrict(similarity_matrix(vectors, Linear()), sets >= 0))
        return softplus(random - diverse).mean()
