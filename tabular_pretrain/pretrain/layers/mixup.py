"""Mixup, which interpolates each row with a partner from its batch."""

import torch
from torch import Tensor


def partners_within_class(labels: Tensor) -> Tensor:
    """Return for each row the position of another of its class, or its own if there is none."""
    shuffled = torch.randperm(len(labels), device=labels.device)
    in_order, by_class = labels[shuffled].sort(stable=True)
    order = shuffled[by_class]
    # Each row takes the next of its class, and the last takes the first.
    following = torch.arange(1, len(labels) + 1, device=labels.device)
    is_last = following == torch.searchsorted(in_order, in_order, right=True)
    chosen = torch.where(is_last, torch.searchsorted(in_order, in_order), following)
    return torch.empty_like(order).scatter_(0, order, order[chosen])


def mixing_shares(like: Tensor, alpha: float) -> Tensor:
    """Return the partner's share of each row of `like`, (n, 1), uniform from 0 to `alpha`."""
    return alpha * torch.rand(len(like), 1, dtype=like.dtype, device=like.device)


def mix(rows: Tensor, partners: Tensor, shares: Tensor) -> Tensor:
    """Return each of the rows, (n, width), moved towards its partner by its share."""
    return torch.lerp(rows, rows.index_select(0, partners), shares)
