"""Estimating the size and the skew of a regressor's error for each row."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor

from ...support.parts import Key, Part
from .statistics import constant

_FEWEST_ROWS = 50  # with fewer, one shape for all rows is as good
_PENALTIES = np.logspace(-1, 2.5, 8)  # the ridge's candidates, which are multiplied by the rows
_LEAST_ROOT = 0.5  # a line may reach 0, but no row is free of error
_MOST_SKEW = 0.5  # the two sides then differ ninefold


class ErrorSizes(NamedTuple):
    """How large the negative and the positive residuals of n rows are, relative to the usual."""

    below: Tensor  # (n, 1)
    above: Tensor  # (n, 1)

    @classmethod
    def from_lines(cls, lines: Tensor, widening: Tensor) -> Self:
        """Convert the two regressions' outputs, (n, 2), and add the error of missing values."""
        root = lines[:, :1].maximum(constant(_LEAST_ROOT))
        skew = lines[:, 1:].maximum(constant(-_MOST_SKEW)).minimum(constant(_MOST_SKEW))
        # The error that missing values cause is independent, and turns a size of 1 into `widening`.
        return cls(*(((root * x) ** 4 + (widening**2 - 1)).sqrt() for x in (1 - skew, 1 + skew)))

    def of(self, residuals: Tensor) -> Tensor:
        """Return the size that goes with the sign of each of these residuals, (n, any)."""
        return torch.where(residuals < 0, self.below, self.above)


@dataclass(frozen=True)
class ResidualShape(Part, kind="residual_shape"):
    """Two ridge regressions, which predict the size and the skew of a row's residual.

    They learn from the residual's square root, which has far fewer outliers than the residual.
    """

    slopes: Annotated[np.ndarray, Key("slopes")]  # (n_features, 2)
    intercepts: Annotated[np.ndarray, Key("intercepts")]  # (2,)

    @classmethod
    def fit(cls, features: np.ndarray, residuals: np.ndarray) -> tuple[Self, np.ndarray]:
        """Fit on features, (n, n_features), and residuals, (n,).

        Also return each row's `lines` by fits that left it out, which are fair to calibrate on.
        """
        roots = np.sqrt(np.abs(residuals))
        if len(roots) < _FEWEST_ROWS or not np.ptp(roots):
            plain = np.array([1.0, 0.0])
            return cls(np.zeros((features.shape[1], 2)), plain), np.tile(plain, (len(roots), 1))
        size, own_sizes = _fit_ridge(features, roots / roots.mean())
        roots /= own_sizes.clip(_LEAST_ROOT)
        # This is high where the positive residuals are large, and the negative ones small.
        leans = np.sign(residuals) * (roots / roots.mean() - 1)
        skew, own_skews = _fit_ridge(features, leans - leans.mean())
        fitted = cls(np.c_[size.coef_, skew.coef_], np.r_[size.intercept_, skew.intercept_])
        return fitted, np.c_[own_sizes, own_skews]

    def lines(self, features: Tensor) -> Tensor:
        """Return the outputs of the two regressions, of shape (n, 2)."""
        return features @ constant(self.slopes) + constant(self.intercepts)


def _fit_ridge(features: np.ndarray, y: np.ndarray) -> tuple[RidgeCV, np.ndarray]:
    """Return the ridge with the best penalty, and its leave-one-out predictions."""
    # RidgeCV stores the predictions only if it is given a scorer.
    ridge = RidgeCV(_PENALTIES * len(y), scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(features, y)
    return ridge, ridge.cv_results_[:, list(ridge.alphas).index(ridge.alpha_)]
