"""∞-AE (Sachdeva et al., 2022): kernel ridge regression from a user's set of items to itself.

The kernel of two users who share no item depends on their sets' sizes alone. So the matrix of all
users is a small table by size plus a sparse part, and conjugate gradients solve with it without
ever forming it.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, vstack
from torch import Tensor

from dr4sr.config.bounds import Positive
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.errors import UserError
from dr4sr.evaluation.ranking import Validation
from dr4sr.models.baselines.baseline import Baseline
from dr4sr.nn.sparse import Rows, multiply, rows_of
from dr4sr.progress import say

MAX_USERS = 50_000
MAX_PAIRS = 100_000_000
RIDGES = (100.0, 10.0, 1.0, 0.1, 0.01, 0.001)
_TUNING_USERS = 2000
_BIAS_VARIANCE = 0.01
_HISTORIES_AT_ONCE = 32
_USERS_AT_ONCE = 512
# A solve ends when its residual has shrunk by this much.
_TOLERANCE = 1e-4
_MOST_ITERATIONS = 1000


def tangent_kernel(
    shared: ArrayLike, left: ArrayLike, right: ArrayLike, item_count: int
) -> NDArray[np.float64]:
    """Of one wide ReLU layer, for two sets of sizes `left` and `right` with `shared` in common."""
    across, first, other = (
        2 * np.asarray(count, np.float64) / item_count + _BIAS_VARIANCE
        for count in (shared, left, right)
    )
    radius = np.sqrt(first * other)
    angle = np.arccos(np.minimum(across / radius, 1))
    return _BIAS_VARIANCE + (radius * np.sin(angle) + 2 * across * (np.pi - angle)) / np.pi


def _sets(sequences: Sequences, item_count: int) -> csr_array:
    ones = np.ones(len(sequences.items), np.float32)
    matrix = csr_array((ones, (sequences.owners, sequences.items)), (len(sequences), item_count))
    matrix.data[:] = 1
    return matrix


class _Kernel:
    """k(·, X) for the training users' sets X. Vectors over those users are columns."""

    def __init__(self, sets: csr_array) -> None:
        self.item_count, self.by_item = sets.shape[1], csr_array(sets.T)
        self.sizes = np.diff(sets.indptr)
        self.distinct, groups, self.members = np.unique(
            self.sizes, return_inverse=True, return_counts=True
        )
        self.groups = torch.from_numpy(groups)
        self.table = self.apart(self.distinct)
        self.diagonal = tangent_kernel(self.distinct, self.distinct, self.distinct, self.item_count)
        starts = range(0, len(groups), _USERS_AT_ONCE)
        parts = [self.overlaps(sets[start : start + _USERS_AT_ONCE]) for start in starts]
        self.sparse = rows_of(vstack(parts, format="csr"))

    def apart(self, sizes: Ints) -> NDArray[np.float64]:
        """[distinct training sizes, `sizes`]: the kernel of sets with nothing in common."""
        return tangent_kernel(0, self.distinct[:, None], sizes, self.item_count)

    def overlaps(self, sets: csr_array) -> csr_array:
        """[sets, users]: what the items that they share add to the kernel."""
        matrix = sets @ self.by_item
        sizes = np.repeat(np.diff(sets.indptr), np.diff(matrix.indptr)), self.sizes[matrix.indices]
        together, apart = (tangent_kernel(n, *sizes, self.item_count) for n in (matrix.data, 0))
        matrix.data = (together - apart).astype(np.float32)
        return matrix

    def columns(self, sets: csr_array) -> Tensor:
        apart = torch.from_numpy(self.apart(np.diff(sets.indptr)))
        return apart[self.groups] + torch.from_numpy(self.overlaps(sets).T.toarray(order="C"))

    def _by_size(self, table: NDArray[np.float64], x: Tensor) -> Tensor:
        sums = x.new_zeros(len(table), x.shape[1]).index_add_(0, self.groups, x)
        return (torch.from_numpy(table) @ sums).index_select(0, self.groups)

    def solve(self, columns: Tensor, ridge: float) -> Tensor:
        """(K + ridge · mean(diag K) · I)⁻¹ columns. All but the overlaps is inverted exactly."""
        shift = ridge * float(np.average(self.diagonal, weights=self.members))
        inverse = 1 / (self.diagonal - self.table.diagonal() + shift)
        core = np.eye(len(inverse)) + self.table * (self.members * inverse)
        woodbury = -inverse[:, None] * np.linalg.solve(core, self.table) * inverse
        scales = torch.from_numpy(inverse)[self.groups, None]
        solution, residual = torch.zeros_like(columns), columns.clone()
        direction = self._by_size(woodbury, residual).addcmul_(residual, scales)
        error = torch.linalg.vecdot(residual, direction, dim=0)
        enough = error * _TOLERANCE**2
        for _ in range(_MOST_ITERATIONS):
            going = error > enough
            if not going.any():
                return solution
            # The table is large beside the overlaps, so it alone needs double precision.
            image = self._by_size(self.table, direction).add_(direction, alpha=shift)
            image += multiply(self.sparse, direction.float())
            step = (error / torch.linalg.vecdot(direction, image, dim=0)).where(going, 0)
            solution.addcmul_(direction, step)
            residual.addcmul_(image, -step)
            fresh = self._by_size(woodbury, residual).addcmul_(residual, scales)
            before, error = error, torch.linalg.vecdot(residual, fresh, dim=0)
            direction = fresh.addcmul_(direction, (error / before).where(going, 0))
        raise UserError(
            f"∞-AE does not converge on this log. Set model.args.ridge above {ridge:g}."
        )


class InfiniteAutoencoder(Baseline):
    """A query holds the weight of each training user in a history's reconstruction."""

    original_only = True

    def __init__(
        self, item_count: int, histories: Sequences, ridge: Positive | None = None
    ) -> None:
        self.item_count, self.ridge = item_count, ridge
        self.sets = _sets(histories.take(histories.lengths > 0), item_count)
        users = self.sets.shape[0]
        pairs = min(int((np.bincount(self.sets.indices) ** 2).sum()), users**2)
        if users > MAX_USERS or pairs > MAX_PAIRS:
            raise UserError(
                f"∞-AE compares users with each other, and takes at most {MAX_USERS:,} users and "
                f"{MAX_PAIRS:,} pairs of them that share an item. This log has {users:,} users and "
                f"up to {pairs:,} such pairs. Use a sample of the users, or --model rules."
            )

    @cached_property
    def _kernel(self) -> _Kernel:
        return _Kernel(self.sets)

    @cached_property
    def _users_by_item(self) -> Rows:
        return rows_of(self._kernel.by_item)

    def tune(self, validation: Validation) -> dict[str, Any]:
        if self.ridge is not None:
            return {}
        scores = {}
        for ridge in RIDGES:
            self.ridge = ridge
            scores[ridge] = validation.score(self, _TUNING_USERS)
            say(f"∞-AE at a ridge of {ridge:g}: {scores[ridge]:.4f} on a sample of validation.")
        self.ridge = max(scores, key=scores.__getitem__)
        return {"ridge": self.ridge}

    def state_dict(self) -> dict[str, Tensor]:
        return {"ridge": torch.tensor(self.ridge, dtype=torch.float64)}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.ridge = float(state["ridge"])

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        assert self.ridge is not None, "The ridge is neither set nor tuned."
        sets, kernel = _sets(histories, self.item_count), self._kernel
        queries = torch.empty(len(histories), self.sets.shape[0])
        for start in range(0, len(histories), _HISTORIES_AT_ONCE):
            block = slice(start, start + _HISTORIES_AT_ONCE)
            queries[block] = kernel.solve(kernel.columns(sets[block]), self.ridge).T
        return queries

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        rows = (
            self._users_by_item if items is None else rows_of(self._kernel.by_item[items.numpy()])
        )
        return multiply(rows, queries.T).T.contiguous()
