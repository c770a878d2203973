"""Batches as slices of one tensor."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from ..layers.hardware import has_room


def placed(rows: np.ndarray, device: str) -> Tensor:
    """On the device, or else left in the host's memory, from where batches are sent."""
    tensor = torch.as_tensor(np.require(rows, requirements="W"))
    return tensor.to(device) if has_room(device, rows.nbytes) else tensor


def draw_positions(n_rows: int, batch_size: int, n_batches: int, device: torch.device) -> Tensor:
    """(n_batches, min(batch_size, n_rows)) random positions.

    A row twice in a batch would be its own negative, so batches are cut from permutations. In a
    large pool repeats are too rare to be worth permuting it.
    """
    size = min(batch_size, n_rows)
    if n_rows > 1000 * size:
        return torch.randint(n_rows, (n_batches, size), device=device)
    per_pass = n_rows // size
    n_passes = -(-n_batches // per_pass)
    passes = [torch.randperm(n_rows, device=device)[: per_pass * size] for _ in range(n_passes)]
    return torch.cat(passes).view(-1, size)[:n_batches]


def take_batches(rows: Tensor, positions: Tensor, device: str) -> Iterable[Tensor]:
    """The rows at each line of `positions`. A GPU gets them all in one transfer."""
    if torch.device(device).type == "cpu":
        return (rows.index_select(0, each) for each in positions)
    return rows[positions].to(device).unbind()
