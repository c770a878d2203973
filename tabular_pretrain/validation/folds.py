"""Which labelled rows are held out to judge the teachers."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, check_cv

from ..support.row_order import RowOrder
from ..support.types import Folds, Vector
from ..transformers.cross_fitting import assign_folds

Split = tuple[np.ndarray, np.ndarray]  # positions to train on, and positions held out

_N_FOLDS = 5
_ENOUGH_HELD_OUT = 1000


def as_groups(groups: Vector | None, rows: RowOrder) -> np.ndarray | None:
    """Number the groups. The rows without one form a group."""
    if groups is None:
        return None
    rows.check(groups, "groups")
    values = np.asarray(groups, dtype=object)
    if values.shape != (rows.n_rows,):
        raise ValueError(f"groups has the shape {values.shape}, but X has {rows.n_rows} rows.")
    if isinstance(groups, pd.Series):
        values = groups
    try:
        return pd.factorize(values, sort=True, use_na_sentinel=False)[0]
    except TypeError:
        raise ValueError("groups must hold one number or string for each row.") from None


def random_splits(y: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int) -> list[Split]:
    """Folds of whole groups; or else folds that each span the classes, or the range, of y."""
    if groups is not None and not np.ptp(groups):
        raise ValueError("groups has one value among the labelled rows, so none can be held out.")
    strata = y if y.dtype.kind != "f" else y.argsort().argsort() // (2 * n_folds)
    masks = assign_folds(strata, n_folds, seed, groups)
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]


def as_fold_numbers(splits: list[Split], n_rows: int) -> np.ndarray:
    """For each row, the last split that holds it out, or -1."""
    numbers = np.full(n_rows, -1)
    for number, (_, test) in enumerate(splits):
        numbers[test] = number
    return numbers


def given_splits(
    cv: Any, X: pd.DataFrame, y: np.ndarray, groups: np.ndarray | None, is_used: np.ndarray
) -> list[Split]:
    """The splits of a splitter, or of a list that counts every row of X as it was passed."""
    counts_every_row = isinstance(cv, PredefinedSplit) and len(cv.test_fold) != len(X)
    if hasattr(cv, "split") and not counts_every_row:
        return list(cv.split(X, y, groups))
    position = np.where(is_used, is_used.cumsum() - 1, -1)
    try:
        pairs = [(position[train], position[test]) for train, test in check_cv(cv).split()]
    except IndexError as error:
        raise ValueError(f"cv names a row that X does not have: {error}") from None
    return [(train[train >= 0], test[test >= 0]) for train, test in pairs]


def make_splits(
    cv: Folds,
    X: pd.DataFrame,
    y: np.ndarray,
    groups: np.ndarray | None,
    is_used: np.ndarray,
    seed: int,
) -> list[Split]:
    """X, y and `groups` hold only the rows that `is_used` marks."""
    if isinstance(cv, Integral):
        return random_splits(y, groups, int(cv), seed)
    if not isinstance(cv, str):
        return given_splits(cv, X, y, groups, is_used)
    splits = random_splits(y, groups, _N_FOLDS, seed)
    n_held_out = np.cumsum([len(test) for _, test in splits])
    return splits[: 1 + np.searchsorted(n_held_out, _ENOUGH_HELD_OUT)]


def informative(splits: list[Split], y: np.ndarray) -> list[Split]:
    """Drop what cannot judge a model: held-out rows of a class that it never saw, and the like."""
    if y.dtype.kind != "f":
        splits = [(train, test[np.isin(y[test], y[train])]) for train, test in splits]
    return [(train, test) for train, test in splits if len(test) and len(np.unique(y[train])) > 1]
