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
    """−∇θ L_outer · Σ_{j=0..terms} (I − step·H)^j · ∂²L_inner/∂θ∂φ.

    The Neumann series tends to H⁻¹ / step. As in the authors' code, it is not multiplied by `step`.
    """
    gradients = _gradient([inner_loss], inner_parameters, create_graph=True)
    # A parameter with a constant gradient has no row in H and no mixed derivative.
    used = [index for index, gradient in enumerate(gradients) if gradient.grad_fn is not None]
    if not used:
        return [torch.zeros_like(parameter) for parameter in outer_parameters]
    gradients = tuple(gradients[index] for index in used)
    parameters = [inner_parameters[index] for index in used]

    term = total = list(_gradient([outer_loss], parameters))
    for _ in range(terms):
        hessian_products = _gradient(gradients, parameters, term)
        term = [v.sub(hv, alpha=step) for v, hv in zip(term, hessian_products, strict=True)]
        total = [partial + v for partial, v in zip(total, term, strict=True)]
    return [-mixed for mixed in _gradient(gradients, outer_parameters, total)]
