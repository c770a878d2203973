"""The Muon optimiser (Jordan et al. 2024), with which the student needs half as many steps.

torch's own computes in bfloat16, which is slow on most CPUs, and needs torch 2.9.
"""

from typing import Any

import torch
from torch import Tensor

# Each Newton-Schulz iteration maps a singular value s to a s + b s³ + c s⁵.
_COEFFICIENTS = 3.4445, -4.775, 2.0315
_N_ITERATIONS = 3  # the usual five gain nothing on layers this small
_MOMENTUM = 0.9
_STEP_SIZE = 0.6  # about the root mean square of an update, as a multiple of the learning rate
_MOST_MULTIPLICATIONS = 8_000_000  # in one product; more would double the time of a step


def suits_muon(weight: Tensor) -> bool:
    """Return whether the weight is a matrix that is quick to orthogonalise."""
    return weight.ndim == 2 and min(weight.shape) * weight.numel() <= _MOST_MULTIPLICATIONS


def orthogonalized(matrix: Tensor) -> Tensor:
    """Return the matrix with the same singular vectors, and its singular values moved toward 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    a, b, c = _COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_N_ITERATIONS):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=a)
    return matrix


class Muon(torch.optim.AdamW):
    """AdamW, except that the matrices in a group with `orthogonalize=True` take Muon's steps."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"] if group.get("orthogonalize") else ():
                if weight.grad is None:
                    continue
                # AdamW skips a weight without a gradient, but wants a "step" in its state.
                gradient, weight.grad, state = weight.grad, None, self.state[weight]
                if not state:
                    state.update(step=weight.new_zeros(()), momentum=torch.zeros_like(weight))
                nesterov = gradient.lerp(
                    state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM
                )
                size = _STEP_SIZE * group["lr"] * max(weight.shape) ** 0.5
                weight.sub_(orthogonalized(nesterov), alpha=size)
        return super().step(closure)
