"""Sharing one pretraining between fits, through `memory`, and resuming one."""

import os
import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from ..nets.checkpoint import Checkpoint
from ..nets.health import check_health
from ..nn.encoder import RowEncoder
from ..parquet.pool import ParquetStream
from .fingerprints import environment_of, settings_of
from .turns import turn_to_train


def fit_net(
    net: Any,
    rows: np.ndarray,
    y: np.ndarray | None,
    stream: ParquetStream | None,
    memory: Any,
    folder: Any,
    stage: str,
) -> Any:
    """Fit `net`, from the checkpoint of `stage` in `folder`; or load what an identical fit gave."""
    means: dict[str, Any] = {"stream": stream}
    beside_rows = [stream.fingerprint] if stream else []
    if folder is not None:
        # In a new process a user's module has other first weights, which resuming overwrites.
        settings = settings_of(net, rows, y, with_weights=isinstance(net.encoder, RowEncoder))
        key = joblib.hash((re.sub(r" at 0x\w+", "", settings), rows, y, *beside_rows))
        means["checkpoint"] = Checkpoint(Path(folder, f"{stage}.pt"), key)
    if memory is None:
        fitted = net.fit(rows, y, **means)
    else:
        settings = settings_of(net, rows, y, with_weights=True)
        key = joblib.hash((settings, rows, y, environment_of(net), *beside_rows))
        fitted = _fit_once(memory, key, net, rows, y, means)
    check_health(fitted, rows)
    return fitted


def _fit_once(memory: Any, key: str, net: Any, *arguments: Any) -> Any:
    if isinstance(memory, str | os.PathLike):
        memory = joblib.Memory(os.fspath(memory), verbose=0)
    encoder, cached = net.encoder, memory.cache(_fit, ignore=["net", "rows", "y", "means"])
    is_on_disk = isinstance(memory, joblib.Memory) and memory.location is not None
    is_new = is_on_disk and not cached.check_call_in_cache(key, net, *arguments)
    with turn_to_train(net, Path(memory.location, "turns"), key) if is_new else nullcontext():
        fitted = cached(key, net, *arguments)
    fitted.encoder, fitted.verbose, fitted.device = encoder, net.verbose, net.device
    fitted.callbacks = None
    return fitted.initialize_callbacks()


def _fit(key: str, net: Any, rows: np.ndarray, y: np.ndarray | None, means: dict[str, Any]) -> Any:
    net.fit(rows, y, **means).encoder = None  # a lambda could not be stored
    return net
