"""Drawing splits, and reading those of the user."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, PredefinedSplit, check_cv

from ..model.targets.target import Target
from ..support.types import Vector
from ..tables.labels import RowOrder

Split = tuple[np.ndarray, np.ndarray]  # positions to train on, and positions held out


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


def random_splits(
    target: Target, groups: np.ndarray | None, n_folds: int, seed: int
) -> list[Split]:
    """Folds of whole groups; or else folds that each span the strata, even with one of one row."""
    if groups is not None:
        if (n_groups := len(np.unique(groups))) < 2:
            raise ValueError(
                "groups has one value among the labelled rows, so none can be held out."
            )
        splitter = GroupKFold(min(n_folds, n_groups), shuffle=True, random_state=seed)
        return list(splitter.split(groups, groups=groups))
    shuffled = np.random.default_rng(seed).permutation(len(target))
    order = shuffled[target.strata(n_folds)[shuffled].argsort(kind="stable")]
    folds = order.argsort() % n_folds
    return [(np.flatnonzero(folds != n), np.flatnonzero(folds == n)) for n in np.unique(folds)]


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


def held_out_by(splits: list[Split]) -> np.ndarray:
    """Each split's held-out rows in turn, which is the order of all held-out scores."""
    return np.concatenate([np.empty(0, int), *(test for _, test in splits)])
