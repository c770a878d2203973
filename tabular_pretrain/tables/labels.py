"""Vectors are paired with the rows of X by position, as everywhere in scikit-learn."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from ..support.types import Vector
from ..support.warning import warn_the_caller


class RowOrder(NamedTuple):
    """The rows with which labels, weights or groups are paired. Each reader of those takes one."""

    table: object  # as the user passed it
    n_rows: int
    name: str = "X"

    def check(self, vector: object, name: str) -> None:
        """Warn of an index by which pandas would have paired the rows otherwise."""
        table = self.table
        if not (isinstance(table, pd.DataFrame) and isinstance(vector, pd.Series | pd.DataFrame)):
            return
        rows, index = table.index, vector.index
        if len(rows) != len(index) or rows.equals(index) or not _are_of_one_table(rows, index):
            return
        if rows.isin(index).all() and index.isin(rows).all():
            warn_the_caller(
                f"{name} has the index of {self.name} in another order, but the two are paired by "
                f"position. Pass {name}.loc[{self.name}.index] to pair them by index, or "
                f"{name}.to_numpy() if the order is right."
            )
        elif not (_was_reset(rows, index) or _was_reset(index, rows)):
            row, other = next(pair for pair in zip(rows, index, strict=True) if pair[0] != pair[1])
            warn_the_caller(
                f"{name} has the index of {self.name} with other rows dropped, but the two are "
                f"paired by position: row {row!r} with {other!r}. "
                f"Use {self.name}.align({name}, join='inner', axis=0), or pass {name}.to_numpy() "
                "if they are in step."
            )


def _are_of_one_table(rows: pd.Index, index: pd.Index) -> bool:
    return (
        rows.nlevels == index.nlevels
        and min(rows.isin(index).mean(), index.isin(rows).mean()) > 0.5
    )


def _was_reset(index: pd.Index, other: pd.Index) -> bool:
    """Then it says nothing of where its rows came from. It may also have lost its last row."""
    return index.equals(pd.RangeIndex(len(index))) and not other.isin(range(len(index) + 1)).all()


def as_labels(y: Vector, rows: RowOrder, name: str = "y") -> pd.Series:
    rows.check(y, name)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if np.ma.isMaskedArray(y):
        y = np.where(np.ma.getmaskarray(y), np.array(np.nan, object), np.ma.getdata(y))
    if not isinstance(y, pd.Series):
        # numpy would turn the NaN in a list of strings into the text "nan".
        array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        if array.ndim == 0 or array.size != len(array):
            raise ValueError(
                f"{name} should be a 1d array of labels, but has the shape {array.shape}."
            )
        if array.dtype.names:  # a survival time and its event, say
            array = array.astype(object)
        y = pd.Series(array.ravel()).infer_objects()
    if len(y) != rows.n_rows:
        raise ValueError(f"{name} has {len(y)} labels, but {rows.name} has {rows.n_rows} rows.")
    return y


def find_missing_labels(labels: pd.Series) -> np.ndarray:
    """Which labels are missing, or are blank text."""
    gaps = labels.isna().to_numpy()
    if types.is_numeric_dtype(labels):
        return gaps
    return gaps | np.fromiter((isinstance(x, str) and not x.strip() for x in labels), bool)


def drop_missing_labels(labels: pd.Series, gaps: np.ndarray) -> pd.Series:
    """Return the other labels, in the dtype that they would have had without the gaps."""
    kept = labels[~gaps]
    if isinstance(kept.dtype, pd.CategoricalDtype):
        unused = set(labels[gaps].dropna()) - set(kept)
        return kept.cat.remove_categories(list(unused))
    if not gaps.any():
        return kept
    kept = kept.infer_objects()
    if kept.dtype.kind in "biuf":
        kept = kept.astype(getattr(kept.dtype, "numpy_dtype", kept.dtype))
    held_nan = labels.isna().any()
    if held_nan and kept.dtype.kind == "f" and ((kept % 1 == 0) & (kept.abs() < 2**53)).all():
        return kept.astype(np.int64)
    return kept


def class_codes(labels: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each label's position among them."""
    values = np.asarray(labels.astype(object).infer_objects())
    try:
        return np.unique(values, return_inverse=True)
    except TypeError:
        kinds = sorted({type(value).__name__ for value in values})
        raise ValueError(f"y mixes labels of the types {kinds}. Give them one type.") from None


def read_groups(groups: Vector, rows: RowOrder) -> np.ndarray:
    """Return a number for each row's group. The rows whose group is missing form one."""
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
