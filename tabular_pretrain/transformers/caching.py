"""Sharing one pretraining between fits, through `memory`."""

import functools
import hashlib
import inspect
import marshal
import os
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch
from sklearn.base import clone
from torch import nn

from ..nn.hardware import has_native_bfloat16, resolve_device


def fit_net(net: Any, rows: np.ndarray, y: np.ndarray | None, memory: Any) -> Any:
    """Fit `net`, or load the net that an identical fit gave."""
    if memory is None:
        return net.fit(rows, y)
    if isinstance(memory, str | os.PathLike):
        memory = joblib.Memory(os.fspath(memory), verbose=0)
    parameters = net.get_params(deep=False) | {"verbose": None}
    if net.encoder is not None:
        parameters["encoder"] = _describe(clone(net).initialize(rows, y).module_.encoder)
    key = joblib.hash((type(net).__name__, parameters, rows, y, _environment(net)))
    encoder = net.encoder
    fitted = memory.cache(_fit, ignore=["net", "rows", "y"])(key, net, rows, y)
    fitted.encoder, fitted.verbose = encoder, net.verbose
    return fitted


def _fit(key: str, net: Any, rows: np.ndarray, y: np.ndarray | None) -> Any:
    net.fit(rows, y).encoder = None  # it may be a lambda, which cannot be stored
    return net


def _describe(encoder: nn.Module) -> list[Any]:
    """A module by its code, settings and first weights. Its pickle holds memory addresses."""
    bookkeeping = set(vars(nn.Module()))
    return [
        (
            [_content(each) for each in vars(type(part)).values() if inspect.isfunction(each)],
            _content(type(part).forward),
            repr(part),
            {name: _content(each) for name, each in vars(part).items() if name not in bookkeeping},
            [(each.requires_grad, _content(each)) for each in part.parameters(recurse=False)],
            [_content(each) for each in part.buffers(recurse=False)],
        )
        for part in encoder.modules()
    ]


def _content(value: Any) -> Any:
    if inspect.isfunction(value):
        return marshal.dumps(value.__code__, 2)  # later formats vary between calls
    if isinstance(value, torch.Tensor):
        return value.detach().cpu().numpy()
    return value if isinstance(value, np.ndarray) else repr(value)


def _environment(net: Any) -> tuple[Any, ...]:
    """What changes a result beside the parameters and the rows."""
    device = resolve_device(net.device)
    hardware = device, has_native_bfloat16(device), torch.get_num_threads()
    return _source_digest(), str(torch.__version__), hardware


@functools.cache
def _source_digest() -> str:
    """The version is not enough: installs from git share one across commits."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
