"""Conformal prediction, which bounds the error of a new row by those of the held-out rows."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Annotated, Self

import numpy as np

from ...support.parts import Key, Part

_ROUNDING = 1e-9  # so that 0.9 * 100 counts as 90 rows, and not as a little more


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

    def mirrored(self) -> Self:
        """Return the scores with the opposite sign."""
        return replace(self, sizes=-self.sizes[::-1], weights=self.weights[::-1])

    def quantile(self, level: float) -> float:
        """Return a new row's quantile at this level. Like `bound`, it errs away from the middle."""
        low, high = -self.mirrored().bound(1 - level), self.bound(level)
        return low if level < 0.5 else high if level > 0.5 else (low + high) / 2

    @staticmethod
    def n_needed(coverage: float, n_sides: int) -> int:
        """Return the fewest rows of equal weight that can promise `coverage` on so many sides."""
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(f"coverage must lie between 0 and 1, as 0.9 does. Got {coverage!r}.")
        return max(math.ceil(n_sides / (1 - coverage) - 1 - _ROUNDING), 1)

    def check(self, coverage: float, n_sides: int) -> None:
        """Raise a ValueError if the rows are too few to promise `coverage`."""
        self._require(self.n_needed(coverage, n_sides), f"coverage={coverage}", "less")

    def check_level(self, level: float) -> None:
        """Raise a ValueError if the rows are too few to tell the quantile at this level."""
        n_needed = math.ceil(1 / min(level, 1 - level) - 1 - _ROUNDING)
        self._require(n_needed, f"The quantile {level}", "one nearer to 0.5")

    def _require(self, n_needed: int, asked: str, instead: str) -> None:
        if self.n_effective < n_needed:
            had = str(len(self.sizes))
            if self.n_effective < len(self.sizes):
                had += f", whose unequal weights make them worth only {self.n_effective}"
            raise ValueError(
                f"{asked} needs at least {n_needed} held-out labels, but the fit had {had}. "
                f"Ask for {instead}, or fit with more labels. If the fit held out only some of "
                "its labels, cv=5 holds out all."
            )
