"""Labels with gaps in them."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .._limits import MAX_CLASSES, check_limit
from .cells import distinct, is_missing_mark, is_number, read_numbers


def as_labels(y: Any, n_rows: int, name: str = "y", table: str = "X") -> pd.Series:
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series):
        # numpy would turn the NaN in a list of strings into the text "nan".
        array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        if array.ndim == 0 or array.size != len(array):
            raise ValueError(
                f"{name} should be a 1d array of labels, but has the shape {array.shape}."
            )
        y = pd.Series(array.ravel()).infer_objects()
    if len(y) != n_rows:
        raise ValueError(f"{name} has {len(y)} labels, but {table} has {n_rows} rows.")
    return y


def find_gaps(labels: pd.Series) -> np.ndarray:
    """Which labels are missing, or are blank text."""
    gaps = labels.isna().to_numpy()
    if types.is_numeric_dtype(labels):
        return gaps
    blanks = [label for label in labels.unique() if isinstance(label, str) and not label.strip()]
    return gaps | labels.isin(blanks).to_numpy(bool)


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


def encode_classes(labels: pd.Series, owner: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each label's position among them."""
    values = np.asarray(labels.astype(object).infer_objects())
    try:
        classes, codes = np.unique(values, return_inverse=True)
    except TypeError:
        kinds = sorted({type(value).__name__ for value in values})
        raise ValueError(f"y mixes labels of the types {kinds}. Give them one type.") from None
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("Input y contains infinity.")
    is_fractional = classes.dtype.kind == "f" and (classes % 1).any()
    are_numbers = classes.dtype.kind in "iuf" or (
        classes.dtype == object and all(is_number(str(name), ".") for name in classes)
    )
    if is_fractional or (are_numbers and len(classes) > max(len(codes) / 2, 20)):
        raise ValueError(
            f"Unknown label type: continuous. {owner} needs classes, but y has {len(classes)} "
            f"values such as {classes[:3].tolist()}. For a quantity, use PretrainedRegressor."
        )
    check_limit(len(classes), MAX_CLASSES, "y has {} classes", "Merge the rare ones.")
    if not len(classes):
        raise ValueError(
            f"{owner} needs labels, but all of y is missing. MCLTransformer needs none."
        )
    if len(classes) < 2:
        raise ValueError(f"{owner} needs 2 classes or more, but y has 1 class: {classes.tolist()}.")
    if "nan" in classes.tolist():
        warnings.warn(
            "y holds the text 'nan', which is read as a class. Mark an unlabelled row with None; "
            "a numpy array of strings turns NaN into text.",
            stacklevel=2,
        )
    if are_numbers and len(classes) > max(len(codes) / 10, 20):
        warnings.warn(
            f"{owner} reads y as {len(classes)} classes, with few rows each. If it is a quantity, "
            "use PretrainedRegressor.",
            stacklevel=2,
        )
    return classes, codes


def as_quantities(labels: pd.Series, name: str, owner: str) -> np.ndarray:
    """Return labels without gaps as finite floats. Text is read as the front end reads it."""
    labels = labels.infer_objects().rename(name)
    if labels.dtype.kind in "biuf":
        values = labels.to_numpy(np.float64)
    elif labels.dtype.kind in "cmM":
        raise ValueError(f"{owner} needs real numbers, but {name} is {labels.dtype}.")
    else:
        for text in distinct(labels)[1]:
            if is_missing_mark(text):
                raise ValueError(f"{name} holds {text!r}. Mark an unlabelled row with NaN instead.")
            if not is_number(text, ".") or ("," in text and is_number(text, ",")):
                raise ValueError(
                    f"{owner} needs numbers, but {name} holds {text!r}. Convert it with "
                    "pandas.to_numeric, or for classes use PretrainedClassifier."
                )
        values = read_numbers(labels)
    if not (np.abs(values) < 1e150).all():
        raise ValueError(f"Input {name} contains infinity or a value too large to square.")
    return values
