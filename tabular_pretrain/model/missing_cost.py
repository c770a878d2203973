"""How much missing values add to a model's error."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from sklearn.linear_model import Ridge

from ..support.parts import Key, Part

# The curve may bend at these quantiles of the masked rows. They lie closer where it is steep.
_KNOTS = (0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.87, 0.95, 0.985)


@dataclass(frozen=True)
class MissingCost(Part, kind="gap_cost"):
    """A weight for each column, and a rising curve from a row's sum of weights to its extra error.

    The extra error is a multiple of the model's usual error, and is taken to be independent of it.
    `sums` and `errors` are the points of the curve.
    """

    weights: Annotated[np.ndarray, Key("weights")]
    sums: Annotated[np.ndarray, Key("sums")]
    errors: Annotated[np.ndarray, Key("errors")]

    @classmethod
    def fit(cls, masks: np.ndarray, errors: np.ndarray) -> Self:
        """Fit to masks, (n, n_columns), and how far each moved its row's prediction, (n,)."""
        ridge = Ridge(masks.shape[1], fit_intercept=False)
        weights = ridge.fit(masks.astype(np.float64), np.square(errors)).coef_.clip(0)
        sums = masks @ weights
        if not (has_cost := sums > 0).any():
            return cls(weights, np.zeros(1), np.zeros(1))
        sums, errors = sums[has_cost], errors[has_cost]
        edges = np.unique(np.quantile(sums, _KNOTS, method="lower"))
        bins = edges.searchsorted(sums, "right") - 1
        sums, errors = (np.bincount(bins, each) / np.bincount(bins) for each in (sums, errors))
        return cls(weights, np.r_[0, sums], np.maximum.accumulate(np.r_[0, errors]))

    def widening(self, missing: np.ndarray) -> np.ndarray:
        """Return the factor by which each row's error grows. It is 1 for a complete row."""
        return np.hypot(1, np.interp(missing @ self.weights, self.sums, self.errors))
