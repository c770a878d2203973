"""Conformal prediction, which bounds the error of a new row by those of the held-out rows."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Annotated, Self

import numpy as np

from ...support.parts import Key, Part
from ...tables.cells.rarity import MIN_ROWS

_ROUNDING = 1e-9  # so that 0.9 * 100 counts as 90 rows, and not as a little more
_LEAST_COMMON_SHARE = 0.03  # of the labels; missing a rarer value costs little coverage
# An end moves to a common value that lies within this share of the interval's width beyond it.
_NEAR = 0.1
_NEAR_FOR_A_WHOLE_STEP = 0.5  # a narrower interval says that the model can tell 1 from 0


@dataclass(frozen=True)
class ConformalScores(Part, kind="misses"):
    """How badly each held-out row was predicted, from which a bound for new rows is read.

    Attributes
    ----------
    sizes : array of shape (n,)
        The conformal scores, in ascending order.
    weights : array of shape (n,)
        Their weights, with a mean of 1.
    new_weight : float
        The weight of a new row, which is unknown. New rows follow the weighted distribution, so its
        expected value is Σw² / Σw.
    """

    sizes: Annotated[np.ndarray, Key("sizes")]
    weights: Annotated[np.ndarray, Key("weights")]
    new_weight: Annotated[float, Key("new_weight")] = 1.0

    @classmethod
    def fit(cls, sizes: np.ndarray, weights: np.ndarray) -> Self:
        """Sort the scores, (n,), and normalise their weights."""
        order = sizes.argsort()
        weights = weights[order].astype(np.float64) * len(sizes) / (weights.sum() or 1)
        new_weight = float(weights @ weights / len(sizes)) if weights.any() else 1.0
        return cls(sizes[order].astype(np.float64), weights, new_weight)

    @property
    def n_effective(self) -> int:
        """Return how many rows of equal weight these rows are worth."""
        return int(len(self.sizes) / self.new_weight + _ROUNDING)

    def bound(self, coverage: float) -> float:
        """Return the score that a new row stays at or below with the probability `coverage`.

        It is a quantile of the held-out rows and the new row, which is taken to be the worst.
        """
        wanted = coverage * (len(self.sizes) + self.new_weight) - _ROUNDING
        rank = int(self.weights.cumsum().searchsorted(wanted))
        return float(self.sizes[min(rank, len(self.sizes) - 1)])

    def bounds(self, coverage: float) -> tuple[float, float]:
        """Return the scores that a new row stays between, and leaves equally often on each side."""
        mirrored = replace(self, sizes=-self.sizes[::-1], weights=self.weights[::-1])
        of_one_side = (1 + coverage) / 2
        return -mirrored.bound(of_one_side), self.bound(of_one_side)

    @staticmethod
    def n_needed(coverage: float, n_sides: int) -> int:
        """Return the fewest rows of equal weight that can promise `coverage` on so many sides."""
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(f"coverage must lie between 0 and 1, as 0.9 does. Got {coverage!r}.")
        return max(math.ceil(n_sides / (1 - coverage) - 1 - _ROUNDING), 1)

    def check(self, coverage: float, n_sides: int) -> None:
        """Raise a ValueError if the rows are too few to promise `coverage`."""
        if self.n_effective < (n_needed := self.n_needed(coverage, n_sides)):
            had = str(len(self.sizes))
            if self.n_effective < len(self.sizes):
                had += f", whose unequal weights make them worth only {self.n_effective}"
            raise ValueError(
                f"coverage={coverage} needs at least {n_needed} held-out labels, but the fit had "
                f"{had}. Ask for less, or fit with more labels or more folds in cv."
            )


@dataclass(frozen=True)
class CommonValues(Part, kind="common_values"):
    """The values that many labels have exactly, such as 0 visits or the cap on a price.

    An interval from 0.33 to 15 visits loses all the zeros for the sake of a fiftieth of its width.
    So an end that just misses a common value is moved out to it.

    Attributes
    ----------
    values : array of shape (n_values,)
    steps : array of shape (n_values,)
        1 for the lowest and the highest label if all are whole numbers, and otherwise 0. An end of
        0.9 then excludes 0 as an end of 1 would, so it is within a step of that value. The values
        in between get no step, since rounding every end outwards would cover far more than asked.
    """

    values: Annotated[np.ndarray, Key("values")]
    steps: Annotated[np.ndarray, Key("steps")]

    @classmethod
    def fit(cls, y: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> Self | None:
        """Return the common values of the labels, or None. The rows of a group count as one."""
        values, codes = np.unique(y, return_inverse=True)
        n_groups = np.bincount(np.unique(np.c_[codes, groups], axis=0)[:, 0])
        shares = np.bincount(codes, weights) / weights.sum()
        if not (is_common := (n_groups >= MIN_ROWS) & (shares >= _LEAST_COMMON_SHARE)).any():
            return None
        steps = np.zeros(len(values))
        steps[[0, -1]] = not (values % 1).any()
        return cls(values[is_common].astype(np.float64), steps[is_common])

    def include_in(self, intervals: np.ndarray) -> np.ndarray:
        """Return the intervals, (n, 2), widened to the common values that they just miss."""
        lows, highs = intervals[:, :1], intervals[:, 1:]
        widths = highs - lows
        near = np.maximum(_NEAR * widths, np.minimum(self.steps, _NEAR_FOR_A_WHOLE_STEP * widths))
        is_near = (self.values > lows - near) & (self.values < highs + near)
        return np.c_[
            np.where(is_near, np.minimum(self.values, lows), lows).min(axis=1),
            np.where(is_near, np.maximum(self.values, highs), highs).max(axis=1),
        ]
