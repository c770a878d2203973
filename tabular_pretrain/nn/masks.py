"""Fixed masks. In every mask, 1 means hidden."""

import torch
from torch import Tensor


def independent_masks(n_rows: int, width: int, probability: float, like: Tensor) -> Tensor:
    """(n_rows, width), each cell hidden with `probability`."""
    hidden = torch.empty(n_rows, width, dtype=torch.float32, device=like.device)
    return hidden.bernoulli_(probability)


def complementary_masks(n_pairs: int, width: int, like: Tensor) -> Tensor:
    """(2 * n_pairs, width): the second half hides exactly what the first half shows."""
    hidden = independent_masks(n_pairs, width, 0.5, like)
    return torch.cat([hidden, 1 - hidden])
