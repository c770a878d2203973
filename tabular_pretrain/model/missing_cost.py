"""How much missing values add to a model's error."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import torch
from sklearn.linear_model import Ridge
from torch import Tensor

from ..support.parts import Key, Part
from ..support.slicing import row_blocks
from .targets.statistics import constant, ramps

# The curve may bend at these quantiles of the masked rows. They lie closer where it is steep.
_KNOTS = (0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.87, 0.95, 0.985)
_NORMAL_TAIL = 2.06  # the 90% quantile of a normal error's size, over its mean size
# Large errors are noisy, and would drown a single column's cost if all rows counted alike.
_VARIANCE_POWER = 1.5
_MOST_COMBINATIONS = 12  # each costs two more ridge regressions
_N_TERMS_TO_EXTEND = 16  # the costliest ones, since a combination makes its parts look costly
# A new combination needs a t statistic this high, since it is the best of hundreds that were tried.
_LEAST_T_STATISTIC = 3.5


@dataclass(frozen=True)
class MissingCost(Part, kind="gap_cost"):
    """Estimates a row's extra error from which of its columns are missing.

    Each missing column adds a weight, and a rising curve turns the sum into the extra error. That
    is a multiple of the model's usual error, and is taken to be independent of it.

    Attributes
    ----------
    weights : array of shape (n_columns + n_combinations,)
    sums, errors : arrays
        The points of the curve.
    combinations : bool array of shape (n_combinations, n_columns), or None
        Sets of columns that add a further weight if all of them are missing. Columns that stand in
        for each other cost little one at a time, and much together.
    """

    weights: Annotated[np.ndarray, Key("weights")]
    sums: Annotated[np.ndarray, Key("sums")]
    errors: Annotated[np.ndarray, Key("errors")]
    combinations: Annotated[np.ndarray | None, Key("combinations")] = None

    @classmethod
    def fit(cls, masks: np.ndarray, errors: np.ndarray) -> Self:
        """Fit to masks, (n, n_columns), and how far each moved its row's prediction, (n,)."""
        weights, combinations = _fit_weights(masks, np.square(errors))
        sums = _terms(masks, combinations) @ weights
        if not (has_cost := sums > 0).any():
            return cls(weights, np.zeros(1), np.zeros(1), combinations)
        sums, errors = sums[has_cost], errors[has_cost]
        edges = np.unique(np.quantile(sums, _KNOTS, method="lower"))
        bins = edges.searchsorted(sums, "right") - 1
        points = [(sums[bins == n].mean(), _size_of(errors[bins == n])) for n in range(len(edges))]
        sums, errors = np.transpose(points)
        return cls(weights, np.r_[0, sums], np.maximum.accumulate(np.r_[0, errors]), combinations)

    def widening(self, missing: np.ndarray) -> np.ndarray:
        """Return the factor by which each row's error grows. It is 1 for a complete row."""
        blocks = (self.widen(torch.tensor(missing[x])).numpy() for x in row_blocks(len(missing)))
        return np.concatenate([np.empty(0), *blocks])

    def widen(self, missing: Tensor) -> Tensor:
        """Compute `widening` for a tensor of bools. It is exported to ONNX."""
        terms = missing.double()
        if self.combinations is not None:
            # An older onnxruntime fails on this product in float64.
            n_known = (~missing).float() @ constant(self.combinations.T).float()
            terms = torch.cat([terms, (n_known == 0).double()], dim=1)
        sums = (terms * constant(self.weights)).sum(1)
        # The first point is repeated, so that even a curve of one point has a stretch to sum over.
        knots, rises = np.r_[0, self.sums], np.diff(self.errors, prepend=0)
        return ((ramps(sums, knots) * constant(rises)).sum(1).square() + 1).sqrt()


def _size_of(errors: np.ndarray) -> float:
    """Return the errors' mean, or that of normal errors with the same tail if that is larger.

    Where a column matters much in a few rows, as a rare word does, the mean would not cover them.
    """
    return float(max(errors.mean(), np.quantile(errors, 0.9) / _NORMAL_TAIL))


def _terms(missing: np.ndarray, combinations: np.ndarray | None) -> np.ndarray:
    """Return the mask, extended by whether the whole of each combination is missing."""
    if combinations is None:
        return missing
    return np.column_stack([missing, *(missing[:, each].all(axis=1) for each in combinations)])


def _fit_weights(masks: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Regress the squared errors on the masks, and add combinations by forward selection."""
    n_columns, combinations = masks.shape[1], None
    columns_of_terms, fitted = np.eye(n_columns, dtype=bool), np.zeros(len(masks))
    while True:
        terms = _terms(masks, combinations).astype(np.float64)
        for _ in range(2):  # iteratively reweighted least squares
            precisions = (1 + fitted) ** -_VARIANCE_POWER
            precisions /= precisions.mean()
            ridge = Ridge(n_columns, fit_intercept=False).fit(terms, variances, precisions)
            weights = ridge.coef_.clip(0)
            fitted = terms @ weights
        # A candidate is a term with one more column. It is judged by the t statistic of the
        # residuals in the rows that lack all of it.
        residuals = (precisions * (variances - fitted))[:, None]
        extended = np.argsort(-weights, kind="stable")[:_N_TERMS_TO_EXTEND]
        totals, squares = ((terms[:, extended] * x).T @ masks for x in (residuals, residuals**2))
        statistics = totals / np.sqrt(squares).clip(1e-12) * ~columns_of_terms[extended]
        term, column = np.unravel_index(statistics.argmax(), statistics.shape)
        is_full = len(columns_of_terms) == n_columns + _MOST_COMBINATIONS
        if is_full or statistics[term, column] < _LEAST_T_STATISTIC:
            return weights, combinations
        added = columns_of_terms[extended[term]] | (np.arange(n_columns) == column)
        columns_of_terms = np.vstack([columns_of_terms, added])
        combinations = columns_of_terms[n_columns:]
