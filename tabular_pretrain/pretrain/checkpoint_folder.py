"""The folder behind the parameter `checkpoint`, which belongs to one fit of one estimator."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from ..support.files import replacing
from ..support.parameters import with_python_scalars
from ..tables.hashing import row_hashes
from .nets.checkpoint import other_fit_error

# These do not change what the stages that are already in the folder have computed.
_FREE_TO_CHANGE = {"checkpoint", "device", "fine_tune", "memory", "verbose", "warm_start"}


def draw_seed(estimator: BaseEstimator) -> int:
    """Return the seed for one fit, drawn from the estimator's `random_state`.

    Only a fit that repeats can be resumed, so with a `checkpoint` a `random_state` of None is 0.
    """
    is_fixed = estimator.random_state is None and estimator.checkpoint is not None
    return int(check_random_state(0 if is_fixed else estimator.random_state).randint(2**31))


def claim_folder(estimator: BaseEstimator, *tables: pd.DataFrame | pd.Series) -> None:
    """Mark the `checkpoint` folder as this fit's, or raise if it holds another fit.

    This compares the tables and the scalar parameters, before any work is done. The checkpoint of
    each net then compares that net's rows and other parameters, such as its encoder.
    """
    if estimator.checkpoint is None:
        return
    if estimator.max_time is not None:
        raise ValueError("checkpoint needs a budget of steps. Set max_steps in place of max_time.")
    settings = {
        name: value
        for name, value in with_python_scalars(estimator.get_params(deep=False)).items()
        if np.isscalar(value) and name not in _FREE_TO_CHANGE
    }
    digest = hashlib.sha256(repr((type(estimator).__name__, settings)).encode())
    for frame in map(pd.DataFrame, tables):
        digest.update(row_hashes(frame).tobytes())
    folder = Path(estimator.checkpoint).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    mark = folder / "fit.sha256"
    if not (mark.exists() and any(folder.rglob("*.pt"))):  # a fit that never trained has no claim
        with replacing(mark) as file:
            file.write(digest.hexdigest().encode())
    elif mark.read_text() != digest.hexdigest():
        raise other_fit_error(folder)
