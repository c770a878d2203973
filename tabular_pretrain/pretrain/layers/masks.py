"""Fixed masks. In every mask, 1 means hidden."""

import numpy as np
import torch
from torch import Tensor


def _random_shorts(n_rows: int, width: int, like: Tensor) -> Tensor:
    """(n_rows, width) whole numbers from -2**15 to below 2**15, as floats.

    The CPU's generator is slow and serial, so each 64-bit draw is cut in four.
    """
    draws = torch.empty(-(-n_rows * width // 4), dtype=torch.int64, device=like.device)
    quarters = draws.random_(-(2**63), None).view(torch.int16)[: n_rows * width]
    return quarters.view(n_rows, width).float()


def coarse_uniform(n_rows: int, width: int, like: Tensor) -> Tensor:
    """(n_rows, width) uniform on [0, 1) in steps of 2**-16."""
    return _random_shorts(n_rows, width, like).mul_(2**-16).add_(0.5)


def independent_masks(n_rows: int, width: int, probability: float, like: Tensor) -> Tensor:
    """(n_rows, width), each cell hidden with `probability`."""
    return _random_shorts(n_rows, width, like).lt_((probability - 0.5) * 2**16)


def varied_masks(
    n_rows: int, width: int, probability: float, rng: np.random.Generator
) -> np.ndarray:
    """Bool (n_rows, width). Each row has its own chance, as with real gaps: most have few.

    The chances follow the beta distribution (1, b) whose mean is `probability`.
    """
    chances = 1 - rng.random((n_rows, 1)) ** (probability / max(1 - probability, 1e-9))
    return rng.random((n_rows, width), np.float32) < chances


def complementary_masks(n_pairs: int, width: int, like: Tensor) -> Tensor:
    """(2 * n_pairs, width): the second half hides exactly what the first half shows."""
    hidden = independent_masks(n_pairs, width, 0.5, like)
    return torch.cat([hidden, 1 - hidden])
