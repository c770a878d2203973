"""Reading labels and groups, and pairing them with the rows of X.

Vectors are paired with rows by position, as everywhere in scikit-learn. Where their pandas indexes
show that this would pair the wrong ones, they are refused.
"""

from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd
from pandas.api import types

from ..support.types import Vector
from .frames import refuse_lazy_frame

# Among the classes -1, 0 and 1, the share of -1 may exceed an even one by this much, or by this
# many standard errors, before it is taken for the mark of unlabelled rows.
_SLACK_OF_AN_EVEN_SHARE = 0.05
_N_STANDARD_ERRORS = 3


class RowOrder(NamedTuple):
    """The rows with which labels, weights or groups are paired. Each reader of those takes one."""

    table: object  # as the user passed it
    n_rows: int
    name: str = "X"

    def check(self, vector: object, name: str) -> None:
        """Refuse a vector whose index shows that it is out of step with the table."""
        table = self.table
        if not (isinstance(table, pd.DataFrame) and isinstance(vector, pd.Series | pd.DataFrame)):
            return
        rows, index = table.index, vector.index
        if len(rows) != len(index) or rows.equals(index) or not _are_of_one_table(rows, index):
            return
        otherwise = f"If they are in step as they stand, pass {name}.to_numpy()."
        if rows.isin(index).all() and index.isin(rows).all():
            remedy = f"Pass {name}.loc[{self.name}.index] to pair them by index."
            raise ValueError(
                f"{name} has the index of {self.name} in another order, but the two would be "
                f"paired by position. {remedy if index.is_unique else 'Sort both alike.'} "
                f"{otherwise}"
            )
        if not (_was_reset(rows, index) or _was_reset(index, rows)):
            row, other = next(pair for pair in zip(rows, index, strict=True) if pair[0] != pair[1])
            raise ValueError(
                f"{name} has the index of {self.name} with other rows dropped, but the two would "
                f"be paired by position: row {row!r} with {other!r}. Take the same rows of both, "
                f"as {self.name}.align({name}, join='inner', axis=0) does. {otherwise}"
            )


def has_default_index(index: pd.Index) -> bool:
    """Return whether an index holds nothing but the positions of its rows."""
    return index.equals(pd.RangeIndex(len(index)))


def _are_of_one_table(rows: pd.Index, index: pd.Index) -> bool:
    """Return whether two indexes seem to name the rows of the same table.

    Small samples of one table share few rows, so any is enough if both indexes are real keys.
    """
    if rows.nlevels != index.nlevels:
        return False
    are_keys = all(each.is_unique and not has_default_index(each) for each in (rows, index))
    return min(rows.isin(index).mean(), index.isin(rows).mean()) > (0 if are_keys else 0.5)


def _was_reset(index: pd.Index, other: pd.Index) -> bool:
    """Return whether `index` was numbered anew, and so says nothing of where its rows came from.

    It was not if it may be the same table's as `other`, and has only lost its last row.
    """
    return has_default_index(index) and not other.isin(range(len(index) + 1)).all()


def as_labels(y: Vector, rows: RowOrder, name: str = "y") -> pd.Series:
    """Return y as a Series with an entry for each row. A masked entry becomes a missing one."""
    refuse_lazy_frame(y)
    rows.check(y, name)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(y, pd.api.extensions.ExtensionArray):  # numpy would lose its type
        y = pd.Series(y)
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
        raise ValueError(
            f"{name} has {len(y)} labels, but {rows.name} has {rows.n_rows} rows. Give each row an "
            "entry, and make it NaN where the label is unknown."
        )
    return y


def find_missing_labels(labels: pd.Series) -> np.ndarray:
    """Return which labels are missing, or are blank text."""
    is_missing = labels.isna().to_numpy()
    if types.is_numeric_dtype(labels):
        return is_missing
    return is_missing | np.fromiter((isinstance(x, str) and not x.strip() for x in labels), bool)


def drop_missing_labels(labels: pd.Series, is_missing: np.ndarray) -> pd.Series:
    """Return the other labels, in the dtype that they would have had if none were missing."""
    kept = labels[~is_missing]
    if isinstance(kept.dtype, pd.CategoricalDtype):
        unused = set(labels[is_missing].dropna()) - set(kept)
        return kept.cat.remove_categories(list(unused))
    if not is_missing.any():
        return kept
    kept = kept.infer_objects()
    if kept.dtype.kind in "biuf":
        kept = kept.astype(getattr(kept.dtype, "numpy_dtype", kept.dtype))
    held_nan = labels.isna().any()
    if held_nan and kept.dtype.kind == "f" and ((kept % 1 == 0) & (kept.abs() < 2**53)).all():
        return kept.astype(np.int64)
    return kept


def is_minus_one(labels: pd.Series) -> np.ndarray:
    """Return which labels are -1, as a number or as the text that it becomes among words."""
    if types.is_numeric_dtype(labels):
        return labels.to_numpy(np.float64, na_value=np.nan) == -1
    return labels.astype(object).isin([-1, "-1", "-1.0"]).to_numpy()


def find_unlabeled_marks(labels: pd.Series) -> np.ndarray:
    """Return which labels are a -1 that may mark an unlabelled row, as it does in scikit-learn.

    It is an ordinary label beside other negative numbers, in labels of -1 and +1, and among -1, 0
    and 1 unless it has clearly more than an even share. None of `labels` may be missing.
    """
    is_marked = is_minus_one(labels)
    if not is_marked.any() or is_marked.all():
        return is_marked
    others = pd.to_numeric(labels[~is_marked].astype(object), errors="coerce").astype(float)
    is_ordinary = (others < 0).any() or (others == 1).all()
    if not is_ordinary and others.isin([0, 1]).all():
        even = 1 / (1 + others.nunique())
        by_chance = _N_STANDARD_ERRORS * np.sqrt(even * (1 - even) / len(labels))
        is_ordinary = is_marked.mean() <= even + max(_SLACK_OF_AN_EVEN_SHARE, by_chance)
    return is_marked & (not is_ordinary)


def refuse_minus_one(name: str, evidence: str, otherwise: str) -> NoReturn:
    """Raise the error for a -1 that may mark unlabelled rows. `otherwise` serves a real one."""
    raise ValueError(
        f"{name} holds -1 {evidence}. scikit-learn marks unlabelled rows so, but this library "
        f"would take it for a label. Mark them as missing, with pd.Series({name}).mask(lambda v: "
        f"v.isin([-1, '-1'])), or take them out with split_unlabeled(X, {name}, unlabeled=-1). "
        f"{otherwise}"
    )


def refuse_unlabeled_marks(labels: pd.Series) -> None:
    """Refuse classes among which -1 may mark the unlabelled rows."""
    if n_marked := find_unlabeled_marks(labels).sum():
        otherwise = "If -1 really is a class, recode it, as y + 1 does for numbers."
        refuse_minus_one("y", f"in {n_marked} of {len(labels)} rows", otherwise)


def class_codes(labels: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each label's position among them."""
    values = np.asarray(labels.astype(object).infer_objects())
    try:
        return np.unique(values, return_inverse=True)
    except TypeError:
        refuse_unlabeled_marks(labels)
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
