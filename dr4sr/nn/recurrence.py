"""One GRU layer's recurrence over packed rows, for a CPU.

Autograd would form the gradient of the recurrent weights again at every time step. Here the
backward loop carries the states' gradients alone, and one product at the end gives the weights'.
"""

from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dr4sr.nn.rounding import round_rows

_STEP_MULTIPLE = 16


class _Product:
    """`x @ matrix`, in `dtype` where there are enough rows for that to pay."""

    def __init__(self, matrix: Tensor, dtype: torch.dtype) -> None:
        self.exact = matrix.contiguous()
        self.fast = self.exact.to(dtype)

    def __call__(self, x: Tensor) -> Tensor:
        count = x.shape[0]
        if count <= 3 or self.fast.dtype == x.dtype:
            return torch.mm(x, self.exact)
        rounded = F.pad(x.to(self.fast.dtype), (0, 0, 0, -count % _STEP_MULTIPLE))
        return torch.mm(rounded, self.fast)[:count].to(x.dtype)


def _unrolled(inputs: Tensor, weight: Tensor, sizes: list[int]) -> Tensor:
    """The plain form, which can be differentiated any number of times."""
    product, width = _Product(weight.T, inputs.dtype), weight.shape[1]
    states = [weight.new_zeros(sizes[0], width)]
    for step in inputs.to(weight.dtype).split(sizes):
        past = states[-1][: len(step)]
        (gates, new), (past_gates, past_new) = (
            x.split(2 * width, 1) for x in (step, product(past))
        )
        reset, update = (gates + past_gates).sigmoid().chunk(2, 1)
        states.append(new.addcmul(reset, past_new).tanh().lerp(past, update))
    return torch.cat(states[1:])


class _Recurrence(torch.autograd.Function):
    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, sizes: list[int]) -> Tensor:
        product, width = _Product(weight.T, inputs.dtype), weight.shape[1]
        gates, new = (x.to(weight.dtype, copy=True) for x in inputs.split(2 * width, 1))
        states, hidden_terms = torch.empty_like(new), torch.zeros_like(new)
        past = weight.new_zeros(sizes[0], width)
        pasts: list[Tensor] = []
        columns = (gates, *gates.chunk(2, 1), new, hidden_terms, states)
        for step in zip(*(column.split(sizes) for column in columns), strict=True):
            both, reset, update, candidate, memory, state = step
            past = past[: state.shape[0]]
            if pasts:
                for_gates, for_new = product(past).split(2 * width, 1)
                both.add_(for_gates)
                memory.copy_(for_new)
            pasts.append(past)
            both.sigmoid_()
            past = torch.lerp(candidate.addcmul_(reset, memory).tanh_(), past, update, out=state)
        ctx.sizes = sizes
        if any(ctx.needs_input_grad):
            ctx.save_for_backward(inputs, weight, gates, new, hidden_terms, torch.cat(pasts))
        return states

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        inputs, weight, gates, new, hidden_terms, pasts = ctx.saved_tensors
        sizes = ctx.sizes
        if torch.is_grad_enabled():  # A second derivative needs the recurrence's own graph.
            leaves = [
                x if x.requires_grad else x.detach().requires_grad_() for x in (inputs, weight)
            ]
            again = _unrolled(leaves[0], leaves[1], sizes)
            for_inputs, for_weight = torch.autograd.grad(again, leaves, gradient, create_graph=True)
            return for_inputs, for_weight, None
        (reset, update), ops = gates.chunk(2, 1), torch.ops.aten
        # How each state moves with the three parts of its recurrent product.
        by_new = ops.tanh_backward(1 - update, new)
        by_reset = ops.sigmoid_backward(by_new * hidden_terms, reset)
        jacobians = torch.stack(
            [by_reset, ops.sigmoid_backward(pasts - new, update), by_new * reset], 1
        )
        totals = gradient.clone(memory_format=torch.contiguous_format)
        product, starts = _Product(weight, inputs.dtype), [0, *accumulate(sizes)]
        steps = list(
            zip(jacobians.split(sizes), totals.split(sizes), update.split(sizes), strict=True)
        )
        for time, (jacobian, total, kept) in reversed(list(enumerate(steps))):
            jacobian.mul_(total.unsqueeze(1))
            if time:
                earlier = totals[starts[time - 1] : starts[time - 1] + sizes[time]]
                earlier.add_(product(jacobian.flatten(1))).addcmul_(total, kept)
        jacobians = jacobians.to(inputs.dtype)
        later = slice(sizes[0], None)
        for_weight = round_rows(jacobians[later].flatten(1)).T @ round_rows(
            pasts[later].to(inputs.dtype)
        )
        jacobians[:, 2] = by_new.mul_(totals)
        return jacobians.flatten(1), for_weight.to(weight.dtype), None


def gru_states(inputs: Tensor, weight: Tensor, sizes: list[int]) -> Tensor:
    """The states [T, h] of a GRU layer without biases, from its projected `inputs` [T, 3h].

    Rows are ordered as in a `PackedSequence` with these batch `sizes`. Matrices are multiplied in
    the precision of `inputs`, and the states are kept in that of `weight`.
    """
    return _Recurrence.apply(inputs, weight, sizes)
