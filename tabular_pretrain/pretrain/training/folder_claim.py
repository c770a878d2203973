"""The folder in which an estimator's nets keep their training."""

import hashlib
import inspect
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from ...support.files import replacing
from ...tables.cells.distinct import distinct
from ..nets.checkpoint import refusal

_FREE_TO_CHANGE = {
    "checkpoint",
    "device",
    "fine_tune",
    "memory",
    "text_features",
    "tol",
    "verbose",
    "warm_start",
}
# Folders that version 0.1 claimed at its defaults stay valid at today's.
_FORMER_DEFAULTS = {
    ("batch_size", 128): 256,
    ("learning_rate", 0.01): 0.004,
    ("max_graph_rows", "auto"): 10_000,
    ("reconstruction_weight", 15.0): 5.0,
}


def draw_seed(estimator: BaseEstimator) -> int:
    """A fit can only be resumed if it repeats, so a checkpoint makes an absent seed 0."""
    is_fixed = estimator.random_state is None and estimator.checkpoint is not None
    return int(check_random_state(0 if is_fixed else estimator.random_state).randint(2**31))


def plain(parameters: dict[str, object]) -> dict[str, object]:
    """A grid gives numpy's numbers, which print otherwise than Python's."""
    return {
        name: each.item() if isinstance(each, np.generic) else each
        for name, each in parameters.items()
    }


def claim_folder(estimator: BaseEstimator, *tables: pd.DataFrame | pd.Series) -> None:
    """Refuse the folder if it holds the fit of other tables or settings.

    Each net checks its own rows and parameters too, which covers modules and the like.
    """
    if estimator.checkpoint is None:
        return
    if estimator.max_time is not None:
        raise ValueError("checkpoint needs a budget of steps. Set max_steps in place of max_time.")
    settings = {
        name: value
        for name, value in plain(estimator.get_params(deep=False)).items()
        if np.isscalar(value) and name not in _FREE_TO_CHANGE
    }
    defaults = inspect.signature(type(estimator)).parameters
    as_before = settings | {
        name: former
        for (name, today), former in _FORMER_DEFAULTS.items()
        if name in defaults and settings.get(name) == defaults[name].default == today
    }
    digests = [
        hashlib.sha256(repr((type(estimator).__name__, each)).encode())
        for each in (settings, as_before)
    ]
    for table in tables:
        for _, column in pd.DataFrame(table).items():
            if column.dtype == object:
                distinct(column)  # its error for a list in a cell names the column
            cells = pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes()
            for digest in digests:
                digest.update(cells)
    folder = Path(estimator.checkpoint).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    mark = folder / "fit.sha256"
    if not (mark.exists() and any(folder.rglob("*.pt"))):  # a fit that never trained has no claim
        with replacing(mark) as file:
            file.write(digests[0].hexdigest().encode())
    elif mark.read_text() not in [digest.hexdigest() for digest in digests]:
        raise refusal(folder)
