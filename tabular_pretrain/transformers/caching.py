"""Sharing one pretraining between fits, through `memory`, and resuming one."""

import functools
import hashlib
import inspect
import marshal
import os
import re
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch
from sklearn.base import clone
from torch import nn

from ..nets.checkpoint import Checkpoint
from ..nets.health import check_health
from ..nn.encoder import RowEncoder
from ..nn.hardware import has_native_bfloat16, resolve_device
from .checkpoints import plain


def fit_net(
    net: Any, rows: np.ndarray, y: np.ndarray | None, memory: Any, folder: Any, stage: str
) -> Any:
    """Fit `net`, from the checkpoint of `stage` in `folder`; or load what an identical fit gave."""
    checkpoint = None
    if folder is not None:
        # In a new process a user's module has other first weights, which resuming overwrites.
        settings = _settings(net, rows, y, with_weights=isinstance(net.encoder, RowEncoder))
        key = joblib.hash((re.sub(r" at 0x\w+", "", settings), rows, y))
        checkpoint = Checkpoint(Path(folder, f"{stage}.pt"), key)
    if memory is None:
        fitted = net.fit(rows, y, checkpoint=checkpoint)
    else:
        if isinstance(memory, str | os.PathLike):
            memory = joblib.Memory(os.fspath(memory), verbose=0)
        encoder, cached = net.encoder, memory.cache(_fit, ignore=["net", "rows", "y", "checkpoint"])
        key = joblib.hash((_settings(net, rows, y, with_weights=True), rows, y, _environment(net)))
        fitted = cached(key, net, rows, y, checkpoint)
        fitted.encoder, fitted.verbose, fitted.device = encoder, net.verbose, net.device
    check_health(fitted, rows)
    return fitted


def _fit(key: Any, net: Any, rows: np.ndarray, y: np.ndarray | None, checkpoint: Any) -> Any:
    net.fit(rows, y, checkpoint=checkpoint).encoder = None  # a lambda could not be stored
    return net


def _settings(net: Any, rows: np.ndarray, y: np.ndarray | None, with_weights: bool) -> str:
    """As text, because a pickle also records which equal strings are one object."""
    parameters = plain(net.get_params(deep=False)) | {"verbose": None, "device": None}
    if net.encoder is not None:
        encoder = clone(net).initialize(rows, y).module_.encoder
        parameters["encoder"] = _describe(encoder, with_weights)
    return repr((type(net).__name__, parameters))


def _describe(encoder: nn.Module, with_weights: bool) -> list[Any]:
    """A module by its code, settings and first weights. Its pickle holds memory addresses."""
    bookkeeping = set(vars(nn.Module()))
    return [
        (
            [_content(each) for each in vars(type(part)).values() if inspect.isfunction(each)],
            _content(type(part).forward),
            repr(part),
            {name: _content(each) for name, each in vars(part).items() if name not in bookkeeping},
            [
                (each.requires_grad, with_weights and _content(each))
                for each in part.parameters(recurse=False)
            ],
            [with_weights and _content(each) for each in part.buffers(recurse=False)],
        )
        for part in encoder.modules()
    ]


def _content(value: Any) -> Any:
    if inspect.isfunction(value):
        value = marshal.dumps(value.__code__, 2)  # later formats vary between calls
    elif isinstance(value, torch.Tensor):
        value = value.detach().cpu().numpy()
    return joblib.hash(value) if isinstance(value, bytes | np.ndarray) else repr(value)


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
