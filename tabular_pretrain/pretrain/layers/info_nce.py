"""The InfoNCE loss, in SimCLR's form."""

import math
from typing import Any

import torch
from torch import Tensor

_LEAST_UNSHIFTED_TEMPERATURE = 0.02  # below it, exp(cosine / temperature) nears overflow


def info_nce(projections: Tensor, temperature: float) -> Tensor:
    """Mean cross-entropy of finding each view's partner among the other views, by cosine.

    `projections` is (2n, width); rows i and i + n are views of one row.
    """
    return _InfoNCE.apply(projections, temperature)


class _InfoNCE(torch.autograd.Function):
    """The gradient needs only P + Pᵀ of the softmax P, which is cheap as cosines are symmetric."""

    @staticmethod
    def forward(ctx: Any, projections: Tensor, temperature: float) -> Tensor:
        n_pairs = len(projections) // 2
        exact = projections.to(torch.promote_types(projections.dtype, torch.float32))
        lengths = torch.linalg.vector_norm(exact, dim=1, keepdim=True).clamp_(min=1e-12)
        directions = exact / lengths
        narrow = directions.to(projections.dtype)
        # In bits, since a CPU takes half as long for a power of 2 as for a power of e.
        bits = ((narrow / (temperature * math.log(2))) @ narrow.T).fill_diagonal_(-torch.inf)
        attraction = bits.diagonal(n_pairs).mean(dtype=exact.dtype) * math.log(2)
        if temperature >= _LEAST_UNSHIFTED_TEMPERATURE:
            totals = bits.exp2_().sum(1, keepdim=True, dtype=bits.dtype)
            repulsion, inverse = totals.to(exact.dtype).log().mean(), totals.reciprocal()
            both_ways = bits.mul_(inverse + inverse.T)
        else:
            logits = bits.to(exact.dtype) * math.log(2)
            repulsion, chances = logits.logsumexp(1).mean(), logits.softmax(1)
            both_ways = (chances + chances.T).to(narrow.dtype)
        ctx.save_for_backward(both_ways, narrow, directions, lengths)
        ctx.temperature = temperature
        return repulsion - attraction

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None]:
        both_ways, narrow, directions, lengths = ctx.saved_tensors
        n_views = len(directions)
        pull = (both_ways @ narrow).to(directions.dtype)
        pull.sub_(directions.roll(n_views // 2, 0), alpha=2)
        # Through the normalisation, which lets no gradient along the direction itself.
        pull.addcmul_(directions, (pull * directions).sum(1, keepdim=True), value=-1)
        return pull.mul_(upstream[0] / (ctx.temperature * n_views) / lengths), None
