"""Checking that a pool is in the form of X, and choosing the rows to pretrain on."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from .cells import distinct, is_missing_mark, is_number
from .frames import ColumnMismatchError, Schema

POOL_ALONE_RATIO = 3  # from this many times the rows of X, a pool is used without them
_SAMPLE_SIZE = 2000
_MIN_ROWS_TO_COMPARE = 10

_REMEDIES = """
Earlier steps of a Pipeline transform X, but not X_unlabeled. If that is the cause, either
  - move those steps inside: MCLTransformer(preprocessor=StandardScaler()), or drop them, since
    raw columns need no preparation; or
  - let the Pipeline transform the pool too: sklearn.set_config(enable_metadata_routing=True),
    Pipeline(steps, transform_input=["X_unlabeled"]).fit(X, y, X_unlabeled=pool)."""


def align_pool(pool: Any, X: pd.DataFrame, schema: Schema, owner: str) -> pd.DataFrame:
    """Return the pool with the columns of X, unless it is plainly in another form."""
    try:
        frame = schema.align(pool, "X_unlabeled", owner, min_rows=0)
    except ColumnMismatchError as error:
        raise ValueError(f"{error}{_REMEDIES}") from None
    if len(frame):
        _compare_forms(X.infer_objects(), _sample(frame))
    return frame


def stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate column by column, so that a clash of dtypes changes no value."""
    frames = [frame for frame in frames if len(frame)]
    if len(frames) == 1:
        return frames[0]

    def joined(name: str) -> pd.Series:
        parts = [frame[name] for frame in frames]
        if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
            return pd.concat([part.astype(object) for part in parts]).astype("category")
        if len({part.dtype for part in parts}) > 1:
            parts = [part.astype(object).where(part.notna(), np.nan) for part in parts]
        return pd.Series(np.concatenate(parts) if parts[0].dtype == object else pd.concat(parts))

    index = frames[0].index.append([frame.index for frame in frames[1:]])
    return pd.DataFrame({name: joined(name).array for name in frames[0].columns}, index)


def label_free_rows(X: pd.DataFrame, pool: pd.DataFrame) -> pd.DataFrame:
    """A large pool is used alone, so that every fold of X shares one pretraining."""
    return pool if len(pool) >= POOL_ALONE_RATIO * len(X) else stack([X, pool])


def _sample(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:: -(-len(frame) // _SAMPLE_SIZE)].infer_objects()


def _compare_forms(X: pd.DataFrame, pool: pd.DataFrame) -> None:
    scaled_apart, far_apart = {}, {}
    n_scaled = n_numeric = 0
    for name in X.columns:
        ours, theirs = _finite_numbers(X[name]), _finite_numbers(pool[name])
        if ours is None or theirs is None:
            _refuse_words_against_numbers(X[name], pool[name])
        elif min(len(ours), len(theirs)) >= _MIN_ROWS_TO_COMPARE and np.ptp(ours) > 0:
            gap = _gap(ours, theirs)
            n_numeric += 1
            if gap > 4:
                far_apart[name] = ours, theirs
            if _bears_a_scalers_mark(ours):
                n_scaled += 1
                if gap > 2.5:
                    scaled_apart[name] = ours, theirs
    if len(scaled_apart) > n_scaled / 2:
        raise ValueError(f"X is scaled and X_unlabeled is not: {_example(scaled_apart)}{_REMEDIES}")
    if len(far_apart) > n_numeric / 2:
        warnings.warn(
            f"X_unlabeled does not look like X in {len(far_apart)} of {n_numeric} numeric "
            f"columns: {_example(far_apart)}{_REMEDIES}",
            stacklevel=2,
        )


def _finite_numbers(column: pd.Series) -> np.ndarray | None:
    if column.dtype.kind not in "biuf":
        return None
    values = column.to_numpy(np.float64, na_value=np.nan)
    return values[np.abs(values) < 1e150]  # their squares stay finite


def _refuse_words_against_numbers(ours: pd.Series, theirs: pd.Series) -> None:
    """Catch an encoder that has run on one table only."""
    for numbers, other in ((ours, theirs), (theirs, ours)):
        if numbers.dtype.kind in "iuf" and numbers.notna().any():
            texts = [text for text in distinct(other)[1] if not is_missing_mark(text)]
            if texts and not any(is_number(text, mark) for text in texts for mark in ".,"):
                tables = ("X", "X_unlabeled") if numbers is ours else ("X_unlabeled", "X")
                raise ValueError(
                    f"Column {ours.name!r} holds numbers in {tables[0]}, but {texts[0]!r} in "
                    f"{tables[1]}.{_REMEDIES}"
                )


def _gap(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The larger of the shift in standard deviations and the ratio of the two deviations."""
    trimmed = [values.clip(*np.quantile(values, [0.02, 0.98])) for values in (ours, theirs)]
    if min(np.ptp(values) for values in trimmed) > 0:
        ours, theirs = trimmed
    narrow, wide = sorted([ours.std(), theirs.std()])
    shift = abs(ours.mean() - theirs.mean())
    return float(max(shift, wide) / narrow if narrow else shift / wide)


def _bears_a_scalers_mark(values: np.ndarray) -> bool:
    """Whether this looks like the output of StandardScaler, MinMaxScaler or RobustScaler."""
    low, first, median, third, high = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    marks = [(values.mean(), values.std())]
    if (values != values.round()).any():  # flags and small counts meet these two by nature
        marks += [(low, high), (median, third - first)]
    return any(abs(zero) < 1e-4 and abs(one - 1) < 1e-4 for zero, one in marks)


def _example(columns: dict[str, tuple[np.ndarray, np.ndarray]]) -> str:
    name, (ours, theirs) = next(iter(columns.items()))
    return (
        f"column {name!r} runs from {ours.min():.3g} to {ours.max():.3g} in X, "
        f"but from {theirs.min():.3g} to {theirs.max():.3g} in X_unlabeled."
    )
