"""Applying a trained network to many rows."""

import copy
from collections.abc import Callable
from operator import attrgetter
from typing import TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

Module = TypeVar("Module", bound=nn.Module)

_BLOCK = 2048  # few enough rows that their activations stay in the processor's cache
_ROW_MULTIPLE = 64  # matrix libraries work in tiles whose height divides this
_TWINS: WeakKeyDictionary[nn.Module, tuple[nn.Module, list[tuple[Tensor, attrgetter]]]]
_TWINS = WeakKeyDictionary()


@torch.no_grad()
def in_float64(module: Module) -> Module:
    """A copy for inference. Building it costs more than a row does, so it is kept and refreshed."""
    if module not in _TWINS:
        new = copy.deepcopy(module).double().eval()
        named = [*new.named_parameters(), *new.named_buffers()]
        _TWINS[module] = new, [(tensor, attrgetter(name)) for name, tensor in named]
    twin, tensors = _TWINS[module]
    for kept, current in tensors:
        kept.copy_(current(module))
    return cast(Module, twin)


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
