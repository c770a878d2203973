"""Which rows a regressor misses by more."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from sklearn.linear_model import RidgeCV

from ...support.parts import Key, Part

_FEWEST_ROWS = 50  # with fewer, one width for all rows is as good
_PENALTIES = np.logspace(-1, 2, 7)  # for each row
_SCORE_TO_INPUTS = 3.0  # the prediction itself is the likeliest sign, so it is penalised less
_LEAST_ROOT = 0.5  # a line may reach 0, but no row is free of error


def _signs(units: np.ndarray, scores: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The network's inputs, and the score as a broken line that is flat beyond the knots."""
    ramps = ((scores - knots[:-1]) / np.diff(knots)).clip(0, 1)
    return np.c_[units, _SCORE_TO_INPUTS * ramps].astype(np.float64)


def with_missing_values(difficulties: np.ndarray, widening: np.ndarray) -> np.ndarray:
    """Gaps add an error of their own, which for a row of the usual difficulty gives `widening`."""
    return np.sqrt(difficulties**2 + (widening**2 - 1))


@dataclass(frozen=True)
class ResidualScale(Part, kind="difficulty"):
    """A ridge regression of the root of a miss, which is far less skewed than the miss."""

    knots: Annotated[np.ndarray, Key("knots")]
    slopes: Annotated[np.ndarray, Key("slopes")]
    intercept: Annotated[float, Key("intercept")]

    @classmethod
    def fit(
        cls, units: np.ndarray, scores: np.ndarray, misses: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """And each row's difficulty by a fit that left it out. `scores` is (n, 1)."""
        roots = np.sqrt(np.abs(misses))
        if len(roots) < _FEWEST_ROWS or not np.ptp(roots):
            return cls(np.zeros(1), np.zeros(units.shape[1]), 1.0), np.ones(len(roots))
        roots /= roots.mean()
        knots = np.unique(np.quantile(scores, [0.01, 0.2, 0.4, 0.6, 0.8, 0.99]))
        # With a scorer, it stores the leave-one-out predictions.
        ridge = RidgeCV(
            _PENALTIES * len(roots), scoring="neg_mean_squared_error", store_cv_results=True
        ).fit(_signs(units, scores, knots), roots)
        left_out = ridge.cv_results_[:, list(ridge.alphas).index(ridge.alpha_)]
        return cls(knots, ridge.coef_, float(ridge.intercept_)), left_out.clip(_LEAST_ROOT) ** 2

    def __call__(self, units: np.ndarray, scores: np.ndarray) -> np.ndarray:
        roots = _signs(units, scores, self.knots) @ self.slopes + self.intercept
        return roots.clip(_LEAST_ROOT) ** 2
