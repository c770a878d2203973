"""Batches as slices of a tensor that is already on the device."""

from collections.abc import Iterator

import torch
from torch import Tensor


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


def shuffled_batches(rows: Tensor, batch_size: int, n_batches: int) -> Iterator[Tensor]:
    for positions in draw_positions(len(rows), batch_size, n_batches, rows.device):
        yield rows.index_select(0, positions)
