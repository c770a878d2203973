"""Estimating the size and the skew of a regressor's error for each row."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor

from ...support.parts import Key, Part
from .statistics import clipped, constant

_FEWEST_ROWS = 50  # with fewer, one shape for all rows is as good
_PENALTIES = np.logspace(-1, 2.5, 8)  # the ridge's candidates, which are multiplied by the rows
_LEAST_ROOT = 0.5  # a line may reach 0, but no row is free of error
_MOST_SKEW = 0.5  # the two sides then differ ninefold


class RowShapes(NamedTuple):
    """How the residuals of n rows differ from the usual ones.

    Attributes
    ----------
    sizes : tensor of shape (n, 2)
        The factors on a negative and on a positive residual.
    stretches : tensor of shape (n, 2)
        Further factors below and above `median`, for a row that the model knows less about.
    """

    sizes: Tensor
    stretches: Tensor
    median: Tensor

    def standardize(self, residuals: Tensor) -> Tensor:
        """Convert residuals, (n, any), to a form that has the same distribution in every row."""
        unstretched = self.median + _by_sign(residuals - self.median, 1 / self.stretches)
        return _by_sign(unstretched, 1 / self.sizes)

    def restore(self, standardized: Tensor) -> Tensor:
        """Undo `standardize`."""
        unstretched = _by_sign(standardized, self.sizes)
        return self.median + _by_sign(unstretched - self.median, self.stretches)


def _by_sign(values: Tensor, factors: Tensor) -> Tensor:
    """Multiply each row's negative values by its first factor, and the others by its second."""
    return values * torch.where(values < 0, factors[:, :1], factors[:, 1:])


@dataclass(frozen=True)
class ResidualShape(Part, kind="residual_shape"):
    """Two ridge regressions, which predict the size and the skew of a row's residual.

    They learn from the residual's square root, which has far fewer outliers than the residual.
    """

    slopes: Annotated[np.ndarray, Key("slopes")]  # (n_features, 2)
    intercepts: Annotated[np.ndarray, Key("intercepts")]  # (2,)
    # Of the residuals. It is far from 0 if they are those of the amounts that are not zero.
    median: Annotated[float, Key("median")]

    @classmethod
    def fit(
        cls, features: np.ndarray, residuals: np.ndarray, widening: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Fit on features, (n, n_features), and the rows' residuals and widening, both (n,).

        Also return each row's `lines` by fits that left it out, which are fair to calibrate on.
        """
        median = float(np.median(residuals)) if len(residuals) else 0.0
        residuals = median + (residuals - median) / widening
        roots = np.sqrt(np.abs(residuals))
        if len(roots) < _FEWEST_ROWS or not np.ptp(roots):
            slopes, plain = np.zeros((features.shape[1], 2)), np.array([1.0, 0.0])
            return cls(slopes, plain, median), np.tile(plain, (len(roots), 1))
        size, own_sizes = _fit_ridge(features, roots / roots.mean())
        roots /= own_sizes.clip(_LEAST_ROOT)
        # This is high where the positive residuals are large, and the negative ones small.
        leans = np.sign(residuals) * (roots / roots.mean() - 1)
        skew, own_skews = _fit_ridge(features, leans - leans.mean())
        slopes, intercepts = np.c_[size.coef_, skew.coef_], np.r_[size.intercept_, skew.intercept_]
        return cls(slopes, intercepts, median), np.c_[own_sizes, own_skews]

    def lines(self, features: Tensor) -> Tensor:
        """Return the outputs of the two regressions, of shape (n, 2)."""
        return features @ constant(self.slopes) + constant(self.intercepts)

    def of_rows(self, lines: Tensor, widening: Tensor, novelty: Tensor) -> RowShapes:
        """Return the rows' shapes. At a novelty of 1, their errors are twice as large."""
        root = lines[:, :1].maximum(constant(_LEAST_ROOT))
        skew = clipped(lines[:, 1:], (-_MOST_SKEW, _MOST_SKEW))
        sizes = (root * torch.cat([1 - skew, 1 + skew], 1)).square()
        # The error that missing values cause is independent, and turns a size of 1 into `widening`.
        stretches = (1 + (widening.square() - 1) / sizes.square()).sqrt() * (1 + novelty)
        return RowShapes(sizes, stretches, constant(self.median))


def _fit_ridge(features: np.ndarray, y: np.ndarray) -> tuple[RidgeCV, np.ndarray]:
    """Return the ridge with the best penalty, and its leave-one-out predictions."""
    # RidgeCV stores the predictions only if it is given a scorer.
    ridge = RidgeCV(_PENALTIES * len(y), scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(features, y)
    return ridge, ridge.cv_results_[:, list(ridge.alphas).index(ridge.alpha_)]
