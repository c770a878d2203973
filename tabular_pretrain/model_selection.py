"""Unlabelled pools in cross-validation."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from .preprocessing.labels import as_labels, find_gaps, without_gaps

__all__ = ["UnlabeledRows", "split_unlabeled"]


def split_unlabeled(X: Any, y: Any, *, unlabeled: Any = None) -> tuple[Any, Any, Any]:
    """Split a table with a partly filled target into labelled rows, their labels and a pool.

    Parameters
    ----------
    X : DataFrame or array of shape (n_samples, n_features)
    y : array of shape (n_samples,)
        NaN, None, `pd.NA` and blank text mark a row as unlabelled.
    unlabeled : scalar, list or None
        Further such marks, like scikit-learn's -1. Without it, -1 is a class like any other.

    Returns
    -------
    X : the labelled rows, in the type and with the index that they had
    y : Series if a pandas object was given, otherwise ndarray
        Integers and bools that the gaps had turned into floats or objects are restored.
    pool : the other rows

    Examples
    --------
    >>> table = pd.DataFrame({"age": [25, 40, 31], "bought": [1, None, 0]})
    >>> X, y, pool = split_unlabeled(table[["age"]], table["bought"])
    >>> y.tolist(), pool.index.tolist()
    ([1, 0], [1])
    """
    labels = as_labels(y, X.shape[0] if hasattr(X, "shape") else len(X))
    gaps = find_gaps(labels)
    if unlabeled is not None:
        # Among text labels, -1 has usually become text too.
        marks = list(unlabeled) if pd.api.types.is_list_like(unlabeled) else [unlabeled]
        gaps = gaps | labels.astype(object).isin([*marks, *map(str, marks)]).to_numpy()
    if gaps.all():
        raise ValueError(f"None of the {len(labels)} rows has a label in y.")
    kept = without_gaps(labels, gaps)
    return (
        _safe_indexing(X, np.flatnonzero(~gaps)),
        kept if isinstance(y, pd.Series | pd.DataFrame) else kept.to_numpy(),
        _safe_indexing(X, np.flatnonzero(gaps)),
    )


class UnlabeledRows:
    """A pool of unlabelled rows that cross-validation hands whole to every fold.

    scikit-learn slices by fold any argument of `fit` that is as long as X. This wrapper has no
    length, so it is never sliced.

    Parameters
    ----------
    rows : DataFrame or array of shape (n_rows, n_columns)
        The pool. It is not copied.

    Examples
    --------
    >>> import numpy as np
    >>> UnlabeledRows(np.zeros((1000, 3)))
    UnlabeledRows(<ndarray of shape (1000, 3)>)
    """

    def __init__(self, rows: Any) -> None:
        self.rows: Any = rows.rows if isinstance(rows, UnlabeledRows) else rows

    def __repr__(self) -> str:
        shape = f" of shape {self.rows.shape}" if hasattr(self.rows, "shape") else ""
        return f"UnlabeledRows(<{type(self.rows).__name__}{shape}>)"
