"""Choosing the rows to pretrain on."""

from collections.abc import Sized

import numpy as np
import pandas as pd
from scipy import sparse

from ..support.types import TableLike
from ..support.warning import warn_the_caller
from .frames import ColumnMismatchError, Schema
from .labels import find_missing_labels
from .layout import Layout
from .pool_checks import REMEDIES, compare_forms

POOL_ALONE_RATIO = 3  # from this many times the rows of X, a pool is used without them
_FEWEST_TO_MATCH, _N_PROBED = 5, 20  # fewer match by chance; a quick look


def align_pool(
    pool: TableLike | None, X: pd.DataFrame, schema: Schema, estimator_name: str
) -> pd.DataFrame:
    """Return the pool with the columns of X, unless it is plainly in another form."""
    if pool is None or (isinstance(pool, Sized) and not sparse.issparse(pool) and not len(pool)):
        return X.iloc[:0]
    try:
        frame = schema.align(pool, "X_unlabeled", estimator_name)
    except ColumnMismatchError as error:
        raise ValueError(f"{error}{REMEDIES}") from None
    compare_forms(X, frame)
    return frame


def is_used_alone(X: Sized, pool: Sized) -> bool:
    """A large pool is, so that every fold of X shares one pretraining."""
    return len(pool) >= POOL_ALONE_RATIO * len(X)


def warn_of_unshared(
    X: pd.DataFrame, rows: np.ndarray, of_pool: np.ndarray, layout: Layout
) -> bool:
    """Of columns that vary in many rows of X, and in no way in which they vary in the pool.

    `rows` is X, compact. Return whether there are any.
    """
    varies = (np.ptp(rows, axis=0) > 0) & (np.ptp(of_pool, axis=0) > 0)
    shared = {layout.columns[layout.sources[slot]] for slot in np.flatnonzero(varies)}
    names = [name for name in layout.columns if name not in shared]
    counts = {name: X[name].value_counts(dropna=False).loc[lambda n: n > 0] for name in names}
    n_many = max(5, 0.05 * len(X))
    lost = [
        name
        for name, each in counts.items()
        if len(X) - each.max() >= n_many
        and (X[name].dtype.kind in "biuf" or (each.max() >= n_many and len(each) <= len(X) / 2))
    ]
    if lost:
        warn_the_caller(
            f"The columns {lost[:10]} vary in X, but X_unlabeled does not have those values. The "
            f"rows of X join the pool, so as to keep them.{REMEDIES}"
        )
    return bool(lost)


def warn_of_label_column(X: pd.DataFrame, labels: pd.Series, pool: pd.DataFrame) -> None:
    """One that repeats the labels and is empty in the pool, as after a round trip through a CSV."""
    if min(len(X), len(pool)) < _FEWEST_TO_MATCH:
        return
    probe = pool.iloc[:: -(-len(pool) // _N_PROBED)].astype(object)
    for name in probe.columns[probe.isna().all() | (probe == "").all()]:
        if not find_missing_labels(X[name]).any() and X[name].tolist() == labels.tolist():
            warn_the_caller(
                f"Column {name!r} of X holds the labels themselves. Drop it, or the scores will be "
                "perfect and the predictions useless."
            )
