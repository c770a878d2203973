"""Taking the pool out of a table, and passing it whole through cross-validation."""

import os
from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from ..support.types import FilePath, TableLike, Vector
from .frames import count_rows
from .labels import RowOrder, as_labels, drop_missing_labels, find_missing_labels

__all__ = ["UnlabeledRows", "split_unlabeled"]


def split_unlabeled(X: TableLike, y: Vector, *, unlabeled: Any = None) -> tuple[Any, Any, Any]:
    """Split a table with a partly filled target into labelled rows, their labels and a pool.

    Parameters
    ----------
    X : DataFrame or array of shape (n_samples, n_features)
    y : array of shape (n_samples,)
        NaN, None, `pd.NA` and blank text mark a row as unlabelled.
    unlabeled : scalar, list or None
        Further such marks, like scikit-learn's -1. Without it, -1 is kept as a label.

    Returns
    -------
    X : the labelled rows, in the type and with the index that they had
    y : Series if a pandas object was given, otherwise ndarray
        Integers and bools that the missing labels had turned into floats or objects are restored.
    pool : the other rows

    See Also
    --------
    UnlabeledRows : A pool that every fold gets whole, in memory or on disk.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [25, 40, 31], "bought": [1, None, 0]})
    >>> X, y, pool = split_unlabeled(table[["age"]], table["bought"])
    >>> y.tolist(), pool.index.tolist()
    ([1, 0], [1])
    """
    labels = as_labels(y, RowOrder(X, count_rows(X)))
    is_missing = find_missing_labels(labels)
    if unlabeled is not None:
        # Among text labels, -1 has usually become text too.
        marks = list(unlabeled) if pd.api.types.is_list_like(unlabeled) else [unlabeled]
        is_missing = is_missing | labels.astype(object).isin([*marks, *map(str, marks)]).to_numpy()
    if is_missing.all():
        raise ValueError(f"None of the {len(labels)} rows has a label in y.")
    kept = drop_missing_labels(labels, is_missing)
    return (
        _safe_indexing(X, np.flatnonzero(~is_missing)),
        kept if isinstance(y, pd.Series | pd.DataFrame) else kept.to_numpy(),
        _safe_indexing(X, np.flatnonzero(is_missing)),
    )


class UnlabeledRows:
    """A pool of unlabelled rows in memory or in Parquet files, which every fold gets whole.

    scikit-learn slices by fold any argument of `fit` that is as long as X. This wrapper has no
    length, so it is never sliced. Nor can a Pipeline's `transform_input` pass it through earlier
    steps: that needs the table itself.

    Parameters
    ----------
    rows : DataFrame, array of shape (n_rows, n_columns), str or path
        The pool, which is not copied; or a Parquet file or folder, which may be larger than
        memory and is not opened before a fit.
    columns : list of str, or None
        For Parquet, the columns to learn from. The files may differ in their others.

    See Also
    --------
    split_unlabeled : Takes the pool out of a partly labelled table.
    take_rows : Fetches rows by position, also from Parquet.

    Examples
    --------
    >>> import numpy as np
    >>> UnlabeledRows(np.zeros((1000, 3)))
    UnlabeledRows(<ndarray of shape (1000, 3)>)
    """

    def __init__(
        self, rows: "TableLike | FilePath | UnlabeledRows", *, columns: Sequence[str] | None = None
    ) -> None:
        if isinstance(rows, UnlabeledRows):
            rows, columns = rows.rows, rows.columns_to_read if columns is None else columns
        self.rows: Any = rows
        self.columns_to_read: list[str] | None = None
        if columns is not None:
            if not self.is_on_disk or isinstance(columns, str) or not len(columns):
                raise ValueError("columns must be a list of names, and goes only with a path.")
            self.columns_to_read = list(columns)

    @property
    def is_on_disk(self) -> bool:
        """Whether the pool is the path of Parquet files."""
        return isinstance(self.rows, str | os.PathLike)

    @property
    def __array_interface__(self) -> NoReturn:
        """Refuse to become an array. With `__array__`, scikit-learn would slice the pool."""
        raise ValueError(
            f"{self!r} was given to a step that needs a table. A Pipeline does that if its "
            "transform_input names X_unlabeled. Either move the earlier steps inside, as in "
            "preprocessor=StandardScaler(), and leave out transform_input; or pass the table "
            "itself, without UnlabeledRows. Cross-validation then slices it by fold if it is "
            "exactly as long as X, so drop a row of such a pool."
        )

    def __repr__(self) -> str:
        if self.is_on_disk:
            return f"UnlabeledRows({os.fspath(self.rows)!r})"
        shape = f" of shape {self.rows.shape}" if hasattr(self.rows, "shape") else ""
        return f"UnlabeledRows(<{type(self.rows).__name__}{shape}>)"


PoolLike: TypeAlias = TableLike | UnlabeledRows


def has_rows(pool: PoolLike | None) -> bool:
    """Return whether a pool was given that is not empty. Files are not opened to find out."""
    if pool is None:
        return False
    given = UnlabeledRows(pool)
    return given.is_on_disk or count_rows(given.rows) > 0
