"""Applying a trained network to many rows."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

_BLOCK = 2048  # few enough rows that their activations stay in the processor's cache
_ROW_MULTIPLE = 64  # matrix libraries work in tiles whose height divides this


@torch.no_grad()
def in_blocks(
    function: Callable[[Tensor], Tensor], rows: np.ndarray, device: str, *, pads: bool = True
) -> np.ndarray:
    """Apply `function` to (n, width) rows a block at a time, and return the stacked results.

    Each row gets the result that it would get alone. Matrix libraries sum in another order for a
    few leftover rows, so blocks are padded with zeros. In float64 the difference is too faint to
    matter, and `pads=False` saves that work.
    """
    output = None
    for start in range(0, max(len(rows), 1), _BLOCK):
        block = rows[start : start + _BLOCK]
        n_rows = len(block) + pads * (-len(block) % _ROW_MULTIPLE)
        padded = np.zeros_like(block, shape=(max(n_rows, 1), block.shape[1]))
        padded[: len(block)] = block
        result = function(torch.as_tensor(padded, device=device))[: len(block)].cpu().numpy()
        if output is None:
            output = np.empty((len(rows), result.shape[1]), result.dtype)
        output[start : start + _BLOCK] = result
    assert output is not None
    return output
