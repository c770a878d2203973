"""Unlabelled pools in cross-validation."""

from typing import Any

__all__ = ["UnlabeledRows"]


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
