"""Estimating the centre, the size and the skew of a regressor's error for each row."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor

from ...support.parts import Key, Part
from .statistics import constant

_MED=1
_FEWEST_ROWS = 50  # with fewer, one shape for all rows is as good
_PENALTIES = np.logspace(-1, 2.5, 8)  # the ridge's candidates, which are multiplied by the rows
_LEAST_ROOT = 0.5  # a line may reach 0, but no row is free of error
_MOST_SKEW = 0.5  # the two sides then differ ninefold
_EXTREME_SHARE = 0.02  # of the residuals on each side, which are clipped lest they move the centre


class RowShapes(NamedTuple):
    """How the residuals of n rows are spread. Each field has the shape (n, 1)."""

    center: Tensor
    below: Tensor  # the size of a residual below the centre, as a multiple of the usual size
    above: Tensor

    @classmethod
    def from_lines(cls, lines: Tensor, widening: Tensor) -> Self:
        """Convert the three regressions' outputs, (n, 3), and add the error of missing values."""
        center, root, skew = lines.split(1, dim=1)
        root = root.maximum(constant(_LEAST_ROOT))
        skew = skew.maximum(constant(-_MOST_SKEW)).minimum(constant(_MOST_SKEW))
        # The error that missing values cause is independent, and turns a size of 1 into `widening`.
        below, above = (((root * x) ** 4 + widening**2 - 1).sqrt() for x in (1 - skew, 1 + skew))
        return cls(center, below, above)

    def standardize(self, residuals: Tensor) -> Tensor:
        """Return residuals, (n, any), in a form that has the same distribution in every row."""
        offsets = residuals - self.center
        return offsets / torch.where(offsets < 0, self.below, self.above)

    def restore(self, standardized: Tensor) -> Tensor:
        """Undo `standardize`."""
        return self.center + standardized * torch.where(standardized < 0, self.below, self.above)


@dataclass(frozen=True)
class ResidualShape(Part, kind="residual_shape"):
    """Three ridge regressions, which predict the centre, the size and the skew of a residual.

    The last two learn from the residual's square root, which has far fewer outliers than it.
    """

    slopes: Annotated[np.ndarray, Key("slopes")]  # (n_features, 3)
    intercepts: Annotated[np.ndarray, Key("intercepts")]  # (3,)

    @classmethod
    def fit(
        cls, features: np.ndarray, residuals: np.ndarray, widening: np.ndarray, loc=True
    ) -> tuple[Self, np.ndarray]:
        """Fit on features, (n, n_features), and residuals, (n,).

        Also return each row's `lines` by fits that left it out, which are fair to calibrate on.
        """
        median = np.median(residuals) if len(residuals) else 0.0
        if len(residuals) < _FEWEST_ROWS or not np.ptp(residuals):
            plain = np.array([median, 1, 0])
            return cls(np.zeros((features.shape[1], 3)), plain), np.tile(plain, (len(residuals), 1))
        ends = np.quantile(residuals, [_EXTREME_SHARE, 1 - _EXTREME_SHARE])
        center = _fit_line(features, residuals.clip(*ends)) if loc else _Line(np.zeros(features.shape[1]),0.0,0*residuals)
        center = center.plus(_MED*np.median(residuals - center.left_out))
        offsets = (residuals - center.left_out) / widening
        roots = np.sqrt(np.abs(offsets))
        size = _fit_line(features, roots / roots.mean())
        roots /= size.left_out.clip(_LEAST_ROOT)
        skew = _fit_line(features, np.sign(offsets) * (roots / roots.mean() - 1))
        skew = skew.plus(-skew.left_out.mean())  # a skew that all rows share needs no model
        slopes, intercepts, left_out = (np.array(x).T for x in zip(center, size, skew, strict=True))
        return cls(slopes, intercepts), left_out

    def lines(self, features: Tensor) -> Tensor:
        """Return the outputs of the three regressions, of shape (n, 3)."""
        return features @ constant(self.slopes) + constant(self.intercepts)


class _Line(NamedTuple):
    slopes: np.ndarray
    intercept: float
    left_out: np.ndarray  # the prediction for each row, by a fit without it

    def plus(self, shift: float) -> "_Line":
        return _Line(self.slopes, self.intercept + shift, self.left_out + shift)


def _fit_line(features: np.ndarray, y: np.ndarray) -> _Line:
    """Return the ridge regression whose penalty is best by leave-one-out."""
    # Given a scorer, RidgeCV stores the leave-one-out predictions.
    ridge = RidgeCV(_PENALTIES * len(y), scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(features, y)
    left_out = ridge.cv_results_[:, list(ridge.alphas).index(ridge.alpha_)]
    return _Line(ridge.coef_, float(ridge.intercept_), left_out)
