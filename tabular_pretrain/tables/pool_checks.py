"""Noticing a pool that has missed the earlier steps of a Pipeline.

A pool from another population is ordinary, so distance alone earns at most a warning. An error
needs a trace that only a transformation leaves.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from ..support.warning import warn_the_caller
from .cells.amounts import is_number
from .cells.complaints import shown
from .cells.distinct import Cells, is_missing_mark
from .cells.durations import seconds_in
from .cells.times import is_like_a_date

_SAMPLE_SIZE = 2000  # enough to show a column's scale, and quick for any pool
_MIN_ROWS_FOR_TRACES = 5  # fewer could have a mean of exactly 0 by chance
_MIN_ROWS_FOR_DISTANCE = 10  # fewer say little about a spread
_MIN_ROWS_FOR_TAILS = 50  # fewer miss a heavy tail, and so misjudge the spread
# Of `_Pair.gap`. The more else points to an earlier step, the less distance it takes.
_GAP_ALONE, _GAP_IF_SCALED, _GAP_IF_RECOMPUTED = 4, 2.5, 2
# Shares of round values: recorded data has a few odd ones, and arithmetic a few round ones.
_ROUND_IF_RECORDED, _ROUND_IF_COMPUTED = 0.9, 0.4

REMEDIES = """
Earlier steps of a Pipeline transform X, but not X_unlabeled. If that is the cause, either
  - move those steps inside, as in preprocessor=StandardScaler(), or drop them, since raw columns
    need no preparation; or
  - let the Pipeline transform the pool too, passed without UnlabeledRows:
    sklearn.set_config(enable_metadata_routing=True)
    Pipeline(steps, transform_input=["X_unlabeled"]).fit(X, y, X_unlabeled=pool)"""


class _Pair:
    """The finite values of one numeric column in X and in the pool."""

    def __init__(self, name: str, ours: np.ndarray, theirs: np.ndarray) -> None:
        self.name, self.ours, self.theirs = name, ours, theirs

    def __str__(self) -> str:
        return (
            f"column {self.name!r} runs from {self.ours.min():.3g} to {self.ours.max():.3g} in X, "
            f"but from {self.theirs.min():.3g} to {self.theirs.max():.3g} in X_unlabeled."
        )

    @cached_property
    def gap(self) -> float:
        """The larger of the shift in standard deviations and the ratio of the two deviations."""
        both = [self.ours, self.theirs]
        trimmed = [values.clip(*np.quantile(values, [0.02, 0.98])) for values in both]
        ours, theirs = trimmed if min(map(np.ptp, trimmed)) > 0 else both
        narrow, wide = sorted([ours.std(), theirs.std()])
        shift = abs(ours.mean() - theirs.mean())
        return float(max(shift, wide) / narrow if narrow else shift / wide)

    @cached_property
    def is_recomputed(self) -> bool:
        """The pool has the few decimals of recorded data, and X the many of arithmetic."""
        n_decimals = next(
            (n for n in range(7) if _round_share(self.theirs, n) > _ROUND_IF_RECORDED), None
        )
        return n_decimals is not None and _round_share(self.ours, n_decimals) < _ROUND_IF_COMPUTED

    @property
    def is_unscaled(self) -> bool:
        """Given that X is scaled. A few rows of a heavy tail misjudge its spread, though."""
        is_recorded = _round_share(self.theirs, 3) > _ROUND_IF_RECORDED
        is_reliable = len(self.ours) >= _MIN_ROWS_FOR_TAILS or is_recorded
        return self.is_recomputed or (is_reliable and self.gap > _GAP_IF_SCALED)

    @cached_property
    def is_standardized(self) -> bool:
        """X has a mean of exactly 0 or a deviation of exactly 1."""
        deviation = self.ours.std()
        is_centered = abs(self.ours.mean()) < 1e-6 * deviation
        return (is_centered or abs(deviation - 1) < 1e-6) and bool((self.ours % 1).any())

    @cached_property
    def has_unit_range(self) -> bool:
        """As after MinMaxScaler or RobustScaler; but a few round values can do this by chance."""
        low, first, median, third, high = np.quantile(self.ours, [0, 0.25, 0.5, 0.75, 1])
        is_min_max = np.allclose([low, high], [0, 1], atol=1e-6) and np.ptp(self.theirs) > 1
        is_robust = np.allclose([median, third - first], [0, 1], atol=1e-6)
        return bool((is_min_max or is_robust) and (self.ours % 1).any())


def _round_share(values: np.ndarray, n_decimals: int) -> float:
    """The share of the distinct values that have at most `n_decimals`."""
    shifted = np.unique(np.abs(values)) * 10**n_decimals
    return float(np.mean(np.abs(shifted - shifted.round()) <= 1e-7 * shifted))  # room for float32


def compare_forms(X: pd.DataFrame, pool: pd.DataFrame) -> None:
    """Raise or warn if `pool`, which has the columns of X, is plainly not in the form of X."""
    X, pool = X.infer_objects(), pool.iloc[:: -(-len(pool) // _SAMPLE_SIZE)].infer_objects()
    pairs = []
    for name in X.columns:
        ours, theirs = _finite_numbers(X[name]), _finite_numbers(pool[name])
        if ours is None or theirs is None:
            _refuse_words_against_numbers(X[name], pool[name])
        elif min(len(ours), len(theirs)) >= _MIN_ROWS_FOR_TRACES and ours.std() > 0:
            pairs.append(_Pair(name, ours, theirs))

    scaled = [pair for pair in pairs if pair.is_standardized]
    in_unit_range = [pair for pair in pairs if pair.has_unit_range]
    if len(in_unit_range) > max(len(pairs) / 3, 1):
        scaled += in_unit_range
    else:
        scaled += [pair for pair in in_unit_range if _round_share(pair.ours, 3) < 0.5]
    unscaled = [pair for pair in scaled if pair.is_unscaled]
    if len(unscaled) > len(scaled) / 2:
        raise ValueError(f"X is scaled and X_unlabeled is not: {unscaled[0]}{REMEDIES}")

    if min(len(X), len(pool)) < _MIN_ROWS_FOR_DISTANCE:
        return
    far = [pair for pair in pairs if pair.gap > _GAP_ALONE]
    if len(far) <= len(pairs) / 2:
        far = [pair for pair in pairs if pair.gap > _GAP_IF_RECOMPUTED and pair.is_recomputed]
    if far:
        warn_the_caller(
            f"X_unlabeled does not look like X in {len(far)} of {len(pairs)} numeric columns: "
            f"{far[0]}{REMEDIES}"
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
            texts = [text for text in Cells.of(other, []).texts if not is_missing_mark(text)]
            is_phrase = len(texts) == 1 and other is theirs and ours.nunique() > 1
            if (
                texts
                and not is_phrase
                and not any(is_number(x, mark) for x in texts for mark in ".,")
            ):
                tables = ("X", "X_unlabeled") if numbers is ours else ("X_unlabeled", "X")
                remedy = REMEDIES
                if is_like_a_date(texts[0]) or not np.isnan(seconds_in(texts[0])):
                    kind = "datetime" if is_like_a_date(texts[0]) else "timedelta"
                    remedy = f" Use pandas.to_{kind}(numbers, unit=...): to_json writes 'ms'."
                raise ValueError(
                    f"Column {ours.name!r} holds numbers in {tables[0]}, but {shown(texts[0])} in "
                    f"{tables[1]}.{remedy}"
                )
