"""Exact sampling from a DPP and a k-DPP, by the spectral method.

Both take semidefinite matrices L [batch, n, n] and draw one set from each, as positions.
"""

import torch
from torch import Generator, Tensor

from dr4sr.dpp.likelihood import log_elementary
from dr4sr.errors import UserError


@torch.no_grad()
def sample_dpp(ensemble: Tensor, generator: Generator | None = None) -> Tensor:
    """Sets of any size, padded with -1 to the largest."""
    values, vectors = _spectrum(ensemble)
    kept = torch.bernoulli(values / (1 + values), generator=generator).bool()
    return _sample_projection(vectors, kept, generator)


@torch.no_grad()
def sample_k_dpp(ensemble: Tensor, k: int, generator: Generator | None = None) -> Tensor:
    """Sets of exactly k items."""
    values, vectors = _spectrum(ensemble)
    rank = int((values > 0).sum(1).min())
    if rank < k:
        raise UserError(
            f"A kernel of rank {rank} gives every set of {k} items a probability of zero. "
            "Ask for fewer items, or add a little to its diagonal."
        )
    table = log_elementary(values, k)
    kept = torch.zeros_like(values, dtype=torch.bool)
    remaining = torch.full((len(values), 1), k, device=values.device)
    for last in reversed(range(values.shape[1])):
        skip = (table[last].gather(1, remaining) - table[last + 1].gather(1, remaining)).exp()
        keep = torch.bernoulli((1 - skip).clamp(0, 1), generator=generator).long()
        kept[:, last] = keep[:, 0]
        remaining -= keep
    return _sample_projection(vectors, kept, generator)


def members(positions: Tensor, n: int) -> Tensor:
    """Sets given as positions, as masks [batch, n]."""
    mask = positions.new_zeros(len(positions), n + 1, dtype=torch.bool)
    return mask.scatter_(1, positions + 1, True)[:, 1:]


def _spectrum(ensemble: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(ensemble.double())
    tolerance = values[:, -1:] * ensemble.shape[-1] * torch.finfo(ensemble.dtype).eps
    return values.where(values > tolerance, 0), vectors


def _sample_projection(vectors: Tensor, kept: Tensor, generator: Generator | None) -> Tensor:
    """One item for each kept eigenvector, drawn by its distance from the span of those before."""
    sizes = kept.sum(1)
    largest = int(sizes.max())
    columns = kept.argsort(dim=1, descending=True)[:, None, :largest]
    basis = (vectors * kept[:, None]).take_along_dim(columns, 2)
    batch = torch.arange(len(basis), device=basis.device)
    picks = sizes.new_empty(len(basis), largest)
    for step in range(largest):
        active = step < sizes
        weights = basis.square().sum(2).where(active[:, None], 1)
        pick = torch.multinomial(weights, 1, generator=generator)[:, 0]
        picks[:, step] = pick.where(active, -1)
        direction = torch.nn.functional.normalize(basis[batch, pick])[:, None]
        basis -= (basis @ direction.mT) * direction
        basis[batch, pick] = 0
    return picks
