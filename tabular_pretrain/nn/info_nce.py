"""The InfoNCE loss, in SimCLR's form."""

from typing import Any

import torch
from torch import Tensor


def info_nce(projections: Tensor, temperature: float) -> Tensor:
    """Mean cross-entropy of finding each view's partner among the other views, by cosine.

    `projections` is (2n, width); rows i and i + n are views of one row.
    """
    return _InfoNCE.apply(projections, temperature)


class _InfoNCE(torch.autograd.Function):
    """Autograd would make four more passes over the (2n, 2n) matrix than this gradient does."""

    @staticmethod
    def forward(ctx: Any, projections: Tensor, temperature: float) -> Tensor:
        n_pairs = len(projections) // 2
        exact = projections.to(torch.promote_types(projections.dtype, torch.float32))
        lengths = torch.linalg.vector_norm(exact, dim=1, keepdim=True).clamp_(min=1e-12)
        directions = exact / lengths
        narrow = directions.to(projections.dtype)
        chances = ((narrow / temperature) @ narrow.T).fill_diagonal_(-torch.inf)
        chances = chances.softmax(1, dtype=chances.dtype)
        of_partner = torch.cat([chances.diagonal(n_pairs), chances.diagonal(-n_pairs)])
        ctx.save_for_backward(chances, narrow, directions, lengths)
        ctx.temperature = temperature
        return -of_partner.to(exact.dtype).clamp_(min=1e-37).log_().mean()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None]:
        chances, narrow, directions, lengths = ctx.saved_tensors
        n_views = len(directions)
        pull = (chances @ narrow).addmm_(chances.T, narrow).to(directions.dtype)
        pull.sub_(directions.roll(n_views // 2, 0), alpha=2)
        # Through the normalisation, which lets no gradient along the direction itself.
        pull.addcmul_(directions, (pull * directions).sum(1, keepdim=True), value=-1)
        return pull.mul_(upstream[0] / (ctx.temperature * n_views) / lengths), None
