"""The values that many labels have exactly, and how likely each is for a row."""

import warnings
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from ...support.parts import Key, Part
from ...tables.cells.rarity import MIN_ROWS
from .statistics import constant

_LEAST_COMMON_SHARE = 0.03  # of the labels; missing a rarer value costs little coverage


def find_common_values(y: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the values that many labels have, such as 0. The rows of a group count as one."""
    values, codes = np.unique(y, return_inverse=True)
    n_groups = np.bincount(np.unique(np.c_[codes, groups], axis=0)[:, 0])
    totals = np.bincount(codes, weights)
    return values[(n_groups >= MIN_ROWS) & (totals >= _LEAST_COMMON_SHARE * weights.sum())]


@dataclass(frozen=True)
class CommonValues(Part, kind="point_masses"):
    """A logistic regression of which common value a row has, with a last class for all others.

    Attributes
    ----------
    values : array of shape (n_values,)
        In the user's unit, and in the order of their raw scores.
    shares : array of shape (n_values + 1,)
        How often each class was seen.
    slopes, intercepts : arrays of shape (n_features, n_values + 1) and (n_values + 1,)
        They give the logarithm of how much likelier than that share a class is.
    """

    values: Annotated[np.ndarray, Key("values")]
    shares: Annotated[np.ndarray, Key("shares")]
    slopes: Annotated[np.ndarray, Key("slopes")]
    intercepts: Annotated[np.ndarray, Key("intercepts")]

    @classmethod
    def fit(
        cls, values: np.ndarray, features: np.ndarray, classes: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Fit on features, (n, n_features), and each row's class, (n,)."""
        totals = np.bincount(classes, weights, minlength=len(values) + 1).clip(1e-9)
        shares = totals / totals.sum()
        slopes, intercepts = np.zeros((features.shape[1], len(shares))), np.zeros(len(shares))
        if len(seen := np.unique(classes)) > 1:
            model = LogisticRegression(solver="newton-cholesky")
            # It may not converge if the score tells the values apart perfectly, which does no harm.
            with warnings.catch_warnings(action="ignore"):
                model.fit(features, classes, sample_weight=weights / weights.mean())
            fitted = seen[-len(model.intercept_) :]  # of two classes, only the second has a line
            slopes[:, fitted], intercepts[fitted] = model.coef_.T, model.intercept_
            intercepts[seen] -= np.log(shares[seen])
        return cls(values, shares, slopes, intercepts)

    def chances(self, features: Tensor, widening: Tensor) -> Tensor:
        """Return the classes' probabilities. Missing values draw them towards `shares`."""
        evidence = features @ constant(self.slopes) + constant(self.intercepts)
        return torch.softmax(constant(np.log(self.shares)) + evidence / widening, dim=1)
