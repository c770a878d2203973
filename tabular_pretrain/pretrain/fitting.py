"""Fitting a net for an estimator, with that estimator's `memory` and `checkpoint`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import joblib
import numpy as np
from sklearn.base import clone
from torch.nn.utils import parameters_to_vector

from ..support.parameters import with_python_scalars
from ..support.types import Cache, FilePath
from ..tables.stream import ParquetStream
from .cache import computed_once
from .health import check_health
from .layers.devices import has_native_bfloat16, resolve_device
from .layers.encoder import RowEncoder, has_only_default_layers
from .nets.checkpoint import Checkpoint
from .nets.encoder_net import EncoderNet

Net = TypeVar("Net", bound=EncoderNet)


def fit_net(
    net: Net,
    rows: np.ndarray,
    y: np.ndarray | None,
    stream: ParquetStream | None,
    memory: Cache | None,
    folder: FilePath | None,
    stage: str,
    origin: Sequence[object] | None = None,
) -> Net:
    """Return the fitted net: `net` itself, or a copy of an identical fit that `memory` holds.

    Parameters
    ----------
    net : an unfitted net
    rows, y : the arguments of its `fit`
    stream : the pool on disk of which `rows` is a sample, or None
    memory : where to keep the fitted net, or None
        It is not used for an encoder or a net class of the user's own, because a change to
        their code could not be noticed.
    folder, stage : where to keep the checkpoint, and the name of its file
        With a `folder` of None there is no checkpoint.
    origin : the arrays and plain values from which other models computed `rows` and `y`
        Those models would give other results on another machine, so the checkpoint recognises
        the fit by `origin` instead.
    """
    pool_key = stream.fingerprint if stream else None
    checkpoint = None
    if folder is not None:
        file = Path(folder, f"{stage}.pt").expanduser()
        settings = _describe(net, _initial_module(net, rows, y))
        identity = [settings, pool_key, *(origin or [rows, y])]
        # Only a pretrained start counts. A user's module has other random weights in each process.
        if isinstance(net.encoder, RowEncoder):
            identity.append(parameters_to_vector(net.encoder.parameters()).detach().cpu().numpy())
        checkpoint = Checkpoint(file, identity)

    def fit_without_encoder_parameter() -> Net:
        fitted = net.fit(rows, y, checkpoint=checkpoint, stream=stream)
        fitted.encoder = None  # a function could not be pickled
        return fitted

    if memory is None or (key := _cache_key(net, rows, y)) is None:
        net.fit(rows, y, checkpoint=checkpoint, stream=stream)
    else:
        as_given = net.encoder, net.verbose, net.device
        net = computed_once(memory, (key, pool_key), fit_without_encoder_parameter)
        net.encoder, net.verbose, net.device = as_given
    check_health(net, rows)
    return net


def _initial_module(net: EncoderNet, rows: np.ndarray, y: np.ndarray | None) -> RowEncoder | None:
    """Return the module that `net.encoder` builds, or None if that parameter is not set."""
    return None if net.encoder is None else clone(net).initialize(rows, y).module_


def _describe(net: EncoderNet, module: RowEncoder | None) -> str:
    """Return the net's class, parameters and layers as text that is the same in every process."""
    ignored = {"verbose", "device", "encoder", *net.computed_parameters}
    parameters = with_python_scalars(net.get_params(deep=False))
    settings = sorted(item for item in parameters.items() if item[0] not in ignored)
    is_trainable = module and [each.requires_grad for each in module.parameters()]
    return re.sub(r" at 0x\w+", "", repr((type(net).__name__, settings, module, is_trainable)))


def _cache_key(net: EncoderNet, rows: np.ndarray, y: np.ndarray | None) -> str | None:
    """Return a hash of all that the fit depends on, or None if it runs code of the user's."""
    module = _initial_module(net, rows, y)
    if not type(net).__module__.startswith("tabular_pretrain."):
        return None
    if module is not None and not has_only_default_layers(module.encoder):
        return None
    weights = module and [each.cpu().numpy() for each in module.state_dict().values()]
    device = resolve_device(net.device)
    return joblib.hash(
        (_describe(net, module), weights, rows, y, device, has_native_bfloat16(device))
    )
