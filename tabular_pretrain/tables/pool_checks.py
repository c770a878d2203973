"""Noticing a pool that has missed the earlier steps of a Pipeline.

A pool from another population is ordinary, so distance alone earns at most a warning. An error
needs a trace that only a transformation leaves.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from ..support.slicing import evenly_spaced
from ..support.warning import warn_the_caller
from .cells.amounts import is_number
from .cells.complaints import shown
from .cells.distinct import Cells, is_missing_mark
from .cells.durations import seconds_in
from .cells.times import is_like_a_date

# This many rows show a column's scale, and are quick to check for any pool.
_SAMPLE_SIZE = 2000
# Fewer rows could have a mean of exactly 0 by chance.
_MIN_ROWS_TO_DETECT_SCALING = 5
# Fewer rows say little about a spread.
_MIN_ROWS_FOR_DISTANCE = 10
# Fewer rows miss a heavy tail, and so misjudge the spread.
_MIN_ROWS_FOR_TAILS = 50
# The `_ColumnPair.distance` that is suspicious without any other sign.
_DISTANCE_ALONE = 4
# Less is enough if X looks scaled.
_DISTANCE_IF_SCALED = 2.5
# Still less is enough if X looks computed and the pool looks recorded.
_DISTANCE_IF_RECOMPUTED = 2
# At least this share of recorded values is round, which allows for a few odd ones.
_ROUND_IF_RECORDED = 0.9
# At most this share of computed values is round by chance.
_ROUND_IF_COMPUTED = 0.4

REMEDIES = """
Earlier steps of a Pipeline transform X, but not X_unlabeled. If that is the cause, either
  - move those steps inside, as in preprocessor=StandardScaler(), or drop them, since raw columns
    need no preparation; or
  - let the Pipeline transform the pool too, passed without UnlabeledRows:
    sklearn.set_config(enable_metadata_routing=True)
    Pipeline(steps, transform_input=["X_unlabeled"]).fit(X, y, X_unlabeled=pool)"""


class _ColumnPair:
    """The finite values of one numeric column in X and in the pool."""

    def __init__(self, name: str, in_x: np.ndarray, in_pool: np.ndarray) -> None:
        self.name, self.in_x, self.in_pool = name, in_x, in_pool

    def __str__(self) -> str:
        return (
            f"column {self.name!r} runs from {self.in_x.min():.3g} to {self.in_x.max():.3g} in X, "
            f"but from {self.in_pool.min():.3g} to {self.in_pool.max():.3g} in X_unlabeled."
        )

    @cached_property
    def distance(self) -> float:
        """The larger of the shift in standard deviations and the ratio of the two deviations."""
        both = [self.in_x, self.in_pool]
        trimmed = [values.clip(*np.quantile(values, [0.02, 0.98])) for values in both]
        in_x, in_pool = trimmed if min(map(np.ptp, trimmed)) > 0 else both
        narrow, wide = sorted([in_x.std(), in_pool.std()])
        shift = abs(in_x.mean() - in_pool.mean())
        return float(max(shift, wide) / narrow if narrow else shift / wide)

    @cached_property
    def is_recomputed(self) -> bool:
        """Whether the pool has the few decimals of recorded data, and X the many of arithmetic."""
        n_decimals = next(
            (n for n in range(7) if _round_share(self.in_pool, n) > _ROUND_IF_RECORDED), None
        )
        return n_decimals is not None and _round_share(self.in_x, n_decimals) < _ROUND_IF_COMPUTED

    @property
    def is_unscaled(self) -> bool:
        """Whether the pool lacks the scaling that X is known to have."""
        is_recorded = _round_share(self.in_pool, 3) > _ROUND_IF_RECORDED
        is_reliable = len(self.in_x) >= _MIN_ROWS_FOR_TAILS or is_recorded
        return self.is_recomputed or (is_reliable and self.distance > _DISTANCE_IF_SCALED)

    @property
    def is_disjoint(self) -> bool:
        """Whether all the values of one table lie below all those of the other."""
        return bool(self.in_x.max() < self.in_pool.min() or self.in_pool.max() < self.in_x.min())

    @cached_property
    def is_standardized(self) -> bool:
        """Whether X has a mean of exactly 0 or a standard deviation of exactly 1."""
        deviation = self.in_x.std()
        is_centered = abs(self.in_x.mean()) < 1e-6 * deviation
        return (is_centered or abs(deviation - 1) < 1e-6) and bool((self.in_x % 1).any())

    @cached_property
    def has_unit_range(self) -> bool:
        """Whether X looks like the output of MinMaxScaler or RobustScaler, perhaps by chance."""
        low, first, median, third, high = np.quantile(self.in_x, [0, 0.25, 0.5, 0.75, 1])
        is_min_max = np.allclose([low, high], [0, 1], atol=1e-6) and np.ptp(self.in_pool) > 1
        is_robust = np.allclose([median, third - first], [0, 1], atol=1e-6)
        return bool((is_min_max or is_robust) and (self.in_x % 1).any())


def _round_share(values: np.ndarray, n_decimals: int) -> float:
    """Return the share of the distinct values that have at most `n_decimals`."""
    shifted = np.unique(np.abs(values)) * 10**n_decimals
    return float(np.mean(np.abs(shifted - shifted.round()) <= 1e-7 * shifted))  # room for float32


def compare_forms(X: pd.DataFrame, pool: pd.DataFrame) -> None:
    """Raise or warn if `pool`, which has the columns of X, is plainly not in the form of X."""
    X, pool = X.infer_objects(), evenly_spaced(pool, _SAMPLE_SIZE).infer_objects()
    pairs = []
    for name in X.columns:
        in_x, in_pool = _finite_numbers(X[name]), _finite_numbers(pool[name])
        if in_x is None or in_pool is None:
            _refuse_words_against_numbers(X[name], pool[name])
        elif min(len(in_x), len(in_pool)) >= _MIN_ROWS_TO_DETECT_SCALING and in_x.std() > 0:
            pairs.append(_ColumnPair(name, in_x, in_pool))

    scaled = [pair for pair in pairs if pair.is_standardized]
    in_unit_range = [pair for pair in pairs if pair.has_unit_range]
    if len(in_unit_range) > max(len(pairs) / 3, 1):
        scaled += in_unit_range
    else:
        scaled += [pair for pair in in_unit_range if _round_share(pair.in_x, 3) < 0.5]
    unscaled = [pair for pair in scaled if pair.is_unscaled]
    if len(unscaled) > len(scaled) / 2:
        raise ValueError(f"X is scaled and X_unlabeled is not: {unscaled[0]}{REMEDIES}")

    if min(len(X), len(pool)) < _MIN_ROWS_FOR_DISTANCE:
        return
    far = [pair for pair in pairs if pair.distance > _DISTANCE_ALONE]
    if len(far) <= len(pairs) / 2:
        far = [
            pair for pair in pairs if pair.distance > _DISTANCE_IF_RECOMPUTED and pair.is_recomputed
        ]
    if transformed := [pair for pair in far if pair.is_recomputed and pair.is_disjoint]:
        raise ValueError(f"X is transformed and X_unlabeled is not: {transformed[0]}{REMEDIES}")
    if far:
        warn_the_caller(
            f"X_unlabeled does not look like X in {len(far)} of {len(pairs)} numeric columns: "
            f"{far[0]}{REMEDIES}"
        )


def _finite_numbers(column: pd.Series) -> np.ndarray | None:
    """Return the finite values of a numeric column, or None for any other column."""
    if column.dtype.kind not in "biuf":
        return None
    values = column.to_numpy(np.float64, na_value=np.nan)
    return values[np.abs(values) < 1e150]  # their squares stay finite


def _refuse_words_against_numbers(in_x: pd.Series, in_pool: pd.Series) -> None:
    """Refuse numbers in one table and words in the other, as when only one was encoded."""
    for numbers, other in ((in_x, in_pool), (in_pool, in_x)):
        if numbers.dtype.kind in "iuf" and numbers.notna().any():
            texts = [text for text in Cells.of(other, []).texts if not is_missing_mark(text)]
            is_phrase = len(texts) == 1 and other is in_pool and in_x.nunique() > 1
            if (
                texts
                and not is_phrase
                and not any(is_number(x, mark) for x in texts for mark in ".,")
            ):
                tables = ("X", "X_unlabeled") if numbers is in_x else ("X_unlabeled", "X")
                remedy = REMEDIES
                if is_like_a_date(texts[0]) or not np.isnan(seconds_in(texts[0])):
                    kind = "datetime" if is_like_a_date(texts[0]) else "timedelta"
                    remedy = f" Use pandas.to_{kind}(numbers, unit=...): to_json writes 'ms'."
                raise ValueError(
                    f"Column {in_x.name!r} holds numbers in {tables[0]}, but {shown(texts[0])} in "
                    f"{tables[1]}.{remedy}"
                )
