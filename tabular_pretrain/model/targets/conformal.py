"""Conformal prediction: how far off new rows may be, from how far off the held-out ones were."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Self

import numpy as np

from ...support.parts import Key, Part


@dataclass(frozen=True)
class ConformalScores(Part, kind="misses"):
    """A number for each held-out row, ascending, and weights with a mean of 1."""

    sizes: Annotated[np.ndarray, Key("sizes")]
    weights: Annotated[np.ndarray, Key("weights")]

    @classmethod
    def of(cls, sizes: np.ndarray, weights: np.ndarray) -> Self:
        order = sizes.argsort()
        return cls(
            sizes[order].astype(np.float64), weights[order] * len(sizes) / (weights.sum() or 1)
        )

    def bound(self, coverage: float) -> float:
        """What a new row stays at or below. That row counts too, as the worst one."""
        wanted = coverage * (len(self.sizes) + 1) - 1e-9
        return float(
            self.sizes[min(int(self.weights.cumsum().searchsorted(wanted)), len(self.sizes) - 1)]
        )

    def bounds(self, coverage: float) -> tuple[float, float]:
        """What a new row stays between, falling out on either side equally often."""
        mirrored, of_a_side = type(self)(-self.sizes[::-1], self.weights[::-1]), (1 + coverage) / 2
        return -mirrored.bound(of_a_side), self.bound(of_a_side)

    @staticmethod
    def n_needed(coverage: float, n_sides: int) -> int:
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(f"coverage must lie between 0 and 1, as 0.9 does. Got {coverage!r}.")
        return max(math.ceil(n_sides / (1 - coverage) - 1 - 1e-9), 1)

    def check(self, coverage: float, n_sides: int) -> None:
        if len(self.sizes) < (n_needed := self.n_needed(coverage, n_sides)):
            raise ValueError(
                f"coverage={coverage} needs at least {n_needed} held-out labels, but the fit had "
                f"{len(self.sizes)}. Ask for less, or fit with more labels or more folds in cv."
            )
