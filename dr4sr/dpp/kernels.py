"""Similarity kernels over unit feature vectors.

A kernel here has ones on its diagonal, and any other entry is a function of one cosine. So a
single row can be computed without the rest of the matrix.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

# Maps the cosines of pairs of distinct items to their similarities.
Kernel = Callable[[Tensor], Tensor]

# Shrinks the kernel toward the identity, so that a duplicate item pays a finite penalty.
JITTER = 1e-3


@dataclass(frozen=True)
class Linear:
    """The cosine itself."""

    jitter: float = JITTER

    def __call__(self, cosines: Tensor) -> Tensor:
        return (1 - self.jitter) * cosines


@dataclass(frozen=True)
class ShiftedCosine:
    """(1 + cosine) / 2, under which opposite items are the least similar."""

    jitter: float = JITTER

    def __call__(self, cosines: Tensor) -> Tensor:
        return (cosines + 1).mul_((1 - self.jitter) / 2)


@dataclass(frozen=True)
class Rbf:
    """α exp(−D / 2σ²) for a squared distance D. It is semidefinite for any α up to 1."""

    alpha: float
    sigma: float
    jitter: float = JITTER

    def __call__(self, cosines: Tensor) -> Tensor:
        return (1 - self.jitter) * self.alpha * torch.exp((cosines - 1) / self.sigma**2)


def similarity_matrix(features: Tensor, kernel: Kernel) -> Tensor:
    """The whole matrix [..., n, n] for unit features [..., n, d]."""
    matrix = kernel(features @ features.mT)
    matrix.diagonal(dim1=-2, dim2=-1).fill_(1)
    return matrix


def clip_eigenvalues(matrix: Tensor, floor: float = JITTER) -> Tensor:
    """The nearest matrix with no eigenvalue below `floor`."""
    values, vectors = torch.linalg.eigh(matrix)
    return (vectors * values.clamp(min=floor)[..., None, :]) @ vectors.mT


def restrict(matrix: Tensor, members: Tensor) -> Tensor:
    """Pad the `members`' submatrix with the identity, which keeps its determinant."""
    identity = torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)
    return torch.where(members[..., :, None] & members[..., None, :], matrix, identity)
