"""Labels with gaps in them."""

import numpy as np
import pandas as pd
from pandas.api import types

from .row_order import RowOrder
from .types import Vector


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


def find_gaps(labels: pd.Series) -> np.ndarray:
    """Which labels are missing, or are blank text."""
    gaps = labels.isna().to_numpy()
    if types.is_numeric_dtype(labels):
        return gaps
    return gaps | np.fromiter((isinstance(x, str) and not x.strip() for x in labels), bool)


def without_gaps(labels: pd.Series, gaps: np.ndarray) -> pd.Series:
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
