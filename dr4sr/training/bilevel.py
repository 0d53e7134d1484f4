"""The implicit hypergradient of a bi-level problem."""

from collections.abc import Sequence

import torch
from torch import Tensor


def _gradient(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    directions: Sequence[Tensor] | None = None,
    create_graph: bool = False,
) -> tuple[Tensor, ...]:
    return torch.autograd.grad(
        outputs, inputs, directions, True, create_graph, materialize_grads=True
    )


def hypergradient(
    outer_loss: Tensor,
    inner_loss: Tensor,
    inner_parameters: Sequence[Tensor],
    outer_parameters: Sequence[Tensor],
    terms: int,
    step: float,
) -> list[Tensor]:
    """−∇θ L_outer · H⁻¹ · ∂²L_inner/∂θ∂φ, with H⁻¹v ≈ step · Σ_{j=0..terms} (I − step·H)^j v."""
    slopes = _gradient([inner_loss], inner_parameters, create_graph=True)
    # A parameter that the inner loss does not bend has no row in H and no mixed derivative.
    curved = [index for index, slope in enumerate(slopes) if slope.grad_fn is not None]
    slopes = tuple(slopes[index] for index in curved)
    parameters = [inner_parameters[index] for index in curved]
    term = list(_gradient([outer_loss], parameters))
    total = term
    for _ in range(terms):
        bent = _gradient(slopes, parameters, term)
        term = [one.sub(change, alpha=step) for one, change in zip(term, bent, strict=True)]
        total = [so_far + one for so_far, one in zip(total, term, strict=True)]
    return [-step * mixed for mixed in _gradient(slopes, outer_parameters, total)]
