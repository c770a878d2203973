"""What the fit saw in one slot."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from scipy.stats import kstest

from ...saving.parts import Key, Part
from ..cells.levels import by_value, count_levels, hashes
from ..columns.categories import MAX_COUNTED
from ..columns.scaling import center_and_scale, squash

MAX_ROWS = 1000  # from which shares are estimated, to within 3 points
_FEWEST = 20  # distinct values; fewer show no trend or tail
_FAR = 4.0  # as a scaled value; nearly five times the column's spread
_SHRUNK = 0.02  # of the usual size: catches a unit that is 100 times larger
_MARGIN = 1.0  # as a scaled value; ordinary rows pass the fit's range by a little
_MAX_NOVELTY = 0.1  # where more of the rows have a level of their own, a new one says nothing
_YEARS = 1900, 2100  # whole numbers in this range are taken for years, which move on
_MOST_GROWTH = 30  # of a rising column; a change of units is by 100 or more

Tally = tuple[float, float]  # how many were odd, and of how many


def sampled(rows: Any) -> Any:
    """Rows of an array or a frame, from all along the table."""
    return getattr(rows, "iloc", rows)[:: -(-len(rows) // MAX_ROWS)]


def far_and_tiny(values: np.ndarray, zero: float) -> tuple[Tally, Tally]:
    """A gap lies at the centre, and a change of units leaves zeros as they are: neither counts."""
    values = np.unique(values[(values != 0) & (values != zero)])
    is_tiny = np.abs(values - zero) < _SHRUNK * max(abs(zero), 1)
    return (int((np.abs(values) > _FAR).sum()), len(values)), (int(is_tiny.sum()), len(values))


@dataclass(frozen=True)
class Usual(Part, kind="usual_values"):
    """The defaults are a guess, for files that hold none."""

    low: Annotated[float, Key("low")] = -_FAR - 2 * _MARGIN
    high: Annotated[float, Key("high")] = _FAR + 2 * _MARGIN
    is_running: Annotated[bool, Key("is_running")] = False
    far: Annotated[Tally, Key("far")] = (0.02 * MAX_ROWS, MAX_ROWS)
    tiny: Annotated[Tally, Key("tiny")] = (0.02 * MAX_ROWS, MAX_ROWS)
    # The hashes of a category's levels, unless new ones are ordinary; and how often those come.
    known: Annotated[np.ndarray | None, Key("known")] = None
    novelty: Annotated[float, Key("novelty")] = 0.0

    @classmethod
    def of_numbers(
        cls, column: pd.Series, sample: np.ndarray, low: float, high: float, zero: float
    ) -> Self:
        """All but `column` are scaled. A sign that the fit never saw is a limit too."""
        limit = min(high + _MARGIN, zero) if low < zero and high <= zero else high + _MARGIN
        reach = _reach(column)
        return cls(
            max(low - _MARGIN, zero) if low >= zero else low - _MARGIN,
            limit if reach is None else max(limit, reach),
            reach is not None,
            *far_and_tiny(sample, zero),
        )

    @classmethod
    def of_levels(cls, column: pd.Series, beside: list[pd.Series]) -> Self:
        counts = count_levels(column)
        kept = dict(counts.most_common(MAX_COUNTED))
        # Good and Turing: new levels come about as often as those that were seen once.
        novelty = 1 - sum(count for count in kept.values() if count > 1) / counts.total()
        if novelty > _MAX_NOVELTY and len(counts) > _FEWEST:
            return cls()
        for other in beside:
            kept.update(count_levels(other).most_common(MAX_COUNTED))
        return cls(known=np.unique(hashes(map(by_value, kept))), novelty=novelty)

    def excludes(self, values: np.ndarray) -> np.ndarray:
        return (values < self.low) | (values > self.high)


def _reach(column: pd.Series) -> float | None:
    """If it counts up, as ids and times do, how far it may go as a scaled value.

    Only a counter may go anywhere: prices too can be sorted, or spread evenly without repeats.
    """
    if column.dtype.kind not in "iuf":
        return None
    values = column.to_numpy(np.float64, na_value=np.nan)
    if not len(values := values[np.isfinite(values)]):
        return None
    sample, (low, high) = sampled(values), (float(values.min()), float(values.max()))
    distinct, is_whole = np.unique(sample), not (sample % 1).any()
    is_unique = is_whole and len(distinct) == len(sample)
    if is_whole and _YEARS[0] <= low <= high <= _YEARS[1]:
        limit = float(_YEARS[1])
    elif len(distinct) < _FEWEST or np.isinf(high - low):
        return None
    elif is_unique and high - low < 3 * len(values):
        return float(np.finfo(np.float32).max)
    elif (np.diff(sample) >= 0).all() or (
        is_unique and kstest(sample, "uniform", (low, high - low)).pvalue > 0.001
    ):
        limit = _MOST_GROWTH * abs(high)
    else:
        return None
    return float(squash(np.array([limit], float), *center_and_scale(sample))[0])
