"""Fitting a net: from its checkpoint, or not at all if `memory` has it."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

import joblib
import numpy as np
from torch.nn.utils import parameters_to_vector

from ...support.types import Cache, FilePath
from ...tables.parquet.pool import ParquetStream
from ..layers.encoder import RowEncoder
from ..nets.checkpoint import Checkpoint
from ..nets.encoder_net import EncoderNet
from ..nets.health import check_health
from .cache import fit_once
from .fingerprints import environment_of, settings_of, sketch_of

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
    """Fit `net`, from the checkpoint of `stage` in `folder`; or load what an identical fit gave.

    If models made `rows` and `y`, another machine would make others. The checkpoint then knows
    the fit by their `origin`: the arrays and plain values that those models were given.
    """
    checkpoint = None
    beside_rows = [stream.fingerprint] if stream else []
    if folder is not None:
        settings = re.sub(r" at 0x\w+", "", settings_of(net, rows, y, with_weights=False))
        given = [settings, *(origin or [rows, y]), *beside_rows]
        # In a new process a user's module has other first weights, which resuming overwrites.
        if isinstance(net.encoder, RowEncoder):
            given.append(parameters_to_vector(net.encoder.parameters()).detach().cpu().numpy())
        checkpoint = _checkpoint_of(Path(folder, f"{stage}.pt").expanduser(), given)
    fit = partial(net.fit, rows, y, checkpoint=checkpoint, stream=stream)
    if memory is None:
        fitted = fit()
    else:
        settings = settings_of(net, rows, y, with_weights=True)
        key = joblib.hash((settings, rows, y, environment_of(net), *beside_rows))
        fitted = cast(Net, fit_once(memory, key, net, fit))
    check_health(fitted, rows)
    return fitted


def _checkpoint_of(file: Path, given: list[object]) -> Checkpoint:
    """Computed numbers differ in their last digits between machines, so none is hashed."""
    exact = [each.shape if isinstance(each, np.ndarray) else each for each in given]
    sketches = [sketch_of(each) for each in given if isinstance(each, np.ndarray)]
    return Checkpoint(file, joblib.hash(repr(exact)), sketches)
