"""Probabilities of sets under an L-ensemble, and the DSL and CDSL losses."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from dr4sr.dpp.kernels import JITTER, Linear, restrict, similarity_matrix


def log_det(matrix: Tensor) -> Tensor:
    """The log determinant of semidefinite matrices. It has a second derivative."""
    factor, info = torch.linalg.cholesky_ex(matrix)
    return (2 * factor.diagonal(dim1=-2, dim2=-1).log().sum(-1)).where(info == 0, -torch.inf)


def log_likelihood(ensemble: Tensor, chosen: Tensor) -> Tensor:
    """log det L_Y − log det(L + I), for matrices L [..., n, n] and masks Y [..., n]."""
    identity = torch.eye(ensemble.shape[-1], dtype=ensemble.dtype, device=ensemble.device)
    return log_det(restrict(ensemble, chosen)) - log_det(ensemble + identity)


def k_log_likelihood(ensemble: Tensor, chosen: Tensor) -> Tensor:
    """The log probability of each set among the sets of its own size."""
    sizes = chosen.sum(-1, keepdim=True)
    eigenvalues = torch.linalg.eigvalsh(ensemble).clamp(min=0)
    log_normalisers = log_elementary(eigenvalues, int(sizes.max()))[-1].gather(-1, sizes)[..., 0]
    return log_det(restrict(ensemble, chosen)) - log_normalisers


def log_elementary(values: Tensor, k: int) -> list[Tensor]:
    """Entry m holds the log elementary symmetric polynomials 0..k of the first m values."""
    table = [values.new_full((*values.shape[:-1], k + 1), -torch.inf)]
    table[0][..., 0] = 0
    for value in values.log().unbind(-1):
        last = table[-1]
        extended = torch.logaddexp(last[..., 1:], last[..., :-1] + value[..., None])
        table.append(torch.cat([last[..., :1], extended], -1))
    return table


def conditional_marginals(ensemble: Tensor, given: Tensor) -> Tensor:
    """Each item's inclusion probability, conditioned on the set holding `given`."""
    factor = torch.linalg.cholesky(ensemble + torch.diag_embed((~given).to(ensemble.dtype)))
    inverse = torch.cholesky_inverse(factor)
    return (1 - inverse.diagonal(dim1=-2, dim2=-1)).masked_fill(given, 1)


def scored_log_likelihood(
    similarity: Tensor, scores: Tensor, chosen: Tensor, rejected: Tensor, given: Tensor
) -> Tensor:
    """log P(given and chosen | given) for L_ij = exp(score_i)·similarity_ij·exp(score_j).

    The three masks are disjoint, and a slot in none of them is empty. `similarity` has a unit
    diagonal. Dividing each row and column of L + I by the root of its diagonal entry splits the
    result into independent logistic terms and determinants of matrices with entries in [−1, 1].
    So exp(score) is never formed, and no score is too large.
    """
    free = chosen | rejected
    logits = 2 * scores.where(free, 0)
    independent = logsigmoid(logits.where(chosen, -logits)).where(free, 0).sum(-1)
    scale = (logsigmoid(logits) / 2).exp().where(free, given.to(scores.dtype))
    identity = torch.eye(scores.shape[-1], dtype=scores.dtype, device=scores.device)
    scaled = torch.addcmul(
        identity, scale[..., :, None] * scale[..., None, :], similarity - identity
    )
    return independent + log_det(restrict(similarity, chosen | given)) - log_det(scaled)


def set_loss(
    vectors: Tensor,
    targets: Tensor,
    target_scores: Tensor,
    negatives: Tensor,
    negative_scores: Tensor,
    previous: Tensor | None = None,
    jitter: float = JITTER,
) -> Tensor:
    """DSL for each set, or CDSL with `previous` (Liu, Walder and Xie, SIGIR 2022).

    `vectors` [items, d] are the unit rows of the diversity kernel. `targets`, `negatives` and
    `previous` are [sets, slots] item indices, with -1 in an empty slot, whose score is ignored. A
    repeated item counts once: as a target if it is one, else as a previous item. The previous
    items need no scores, as these cancel.
    """
    if previous is None:
        previous = targets[:, :0]
    items = torch.cat([targets, previous, negatives], 1)
    present = (items >= 0) & ~(items[:, :, None] == items[:, None, :]).tril(-1).any(2)
    slots = torch.arange(items.shape[1], device=items.device)
    chosen = present & (slots < targets.shape[1])
    rejected = present & (slots >= targets.shape[1] + previous.shape[1])
    scores = torch.cat([target_scores, target_scores.new_zeros(previous.shape), negative_scores], 1)
    # Half precision cannot hold a Cholesky factor.
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    with torch.autocast("cuda" if scores.is_cuda else "cpu", enabled=False):
        features = torch.embedding(vectors, items.clamp(min=0)).to(scores.dtype)
        similarity = similarity_matrix(features, Linear(jitter))
        given = present & ~chosen & ~rejected
        return -scored_log_likelihood(similarity, scores, chosen, rejected, given)
