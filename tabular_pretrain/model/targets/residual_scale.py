"""Estimating how large a regressor's error will be for each row."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from sklearn.linear_model import RidgeCV

from ...support.parts import Key, Part

_FEWEST_ROWS = 50  # with fewer, one width for all rows is as good
_PENALTIES = np.logspace(-1, 2, 7)  # the ridge's candidates, which are multiplied by the rows
_SCORE_TO_INPUTS = 3.0  # the prediction itself is the likeliest sign, so it is penalised less
_LEAST_ROOT = 0.5  # a line may reach 0, but no row is free of error


def _features(units: np.ndarray, scores: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the network's inputs, and a piecewise-linear basis of the raw score."""
    ramps = ((scores - knots[:-1]) / np.diff(knots)).clip(0, 1)
    return np.c_[units, _SCORE_TO_INPUTS * ramps].astype(np.float64)


def with_missing_values(scales: np.ndarray, widening: np.ndarray) -> np.ndarray:
    """Add the independent error that missing values cause. A scale of 1 becomes `widening`."""
    return np.sqrt(scales**2 + (widening**2 - 1))


@dataclass(frozen=True)
class ResidualScale(Part, kind="difficulty"):
    """Predicts the size of a row's residual, as a multiple of the usual size.

    It is a ridge regression of the residual's square root, which is far less skewed than the
    residual. It reads the network's inputs, and the raw score as a line that bends at `knots`.
    """

    knots: Annotated[np.ndarray, Key("knots")]
    slopes: Annotated[np.ndarray, Key("slopes")]
    intercept: Annotated[float, Key("intercept")]

    @classmethod
    def fit(
        cls, units: np.ndarray, scores: np.ndarray, residuals: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Fit on inputs, (n, n_units), raw scores, (n, 1), and residuals, (n,).

        Also return each row's scale by a fit that left it out, which is fair to calibrate on.
        """
        roots = np.sqrt(np.abs(residuals))
        if len(roots) < _FEWEST_ROWS or not np.ptp(roots):
            return cls(np.zeros(1), np.zeros(units.shape[1]), 1.0), np.ones(len(roots))
        roots /= roots.mean()
        knots = np.unique(np.quantile(scores, [0.01, 0.2, 0.4, 0.6, 0.8, 0.99]))
        # Given a scorer, RidgeCV stores the leave-one-out predictions.
        ridge = RidgeCV(
            _PENALTIES * len(roots), scoring="neg_mean_squared_error", store_cv_results=True
        ).fit(_features(units, scores, knots), roots)
        left_out = ridge.cv_results_[:, list(ridge.alphas).index(ridge.alpha_)]
        return cls(knots, ridge.coef_, float(ridge.intercept_)), left_out.clip(_LEAST_ROOT) ** 2

    def __call__(self, units: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the scale of each row, of shape (n,)."""
        roots = _features(units, scores, self.knots) @ self.slopes + self.intercept
        return roots.clip(_LEAST_ROOT) ** 2
