"""How much less sure a model is of a row with gaps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from sklearn.linear_model import Ridge

from ..pretrain.layers.masks import varied_masks
from ..support.parts import Key, Part
from .imputer import Gappy, Imputer

_MOST_VIEWS, _MOST_CELLS, _VIEWS_OF_A_ROW = 3000, 600_000, 20
_MASK_PROBABILITY = 0.35  # so that some rows lose nearly everything
_SHARES_OF_VIEWS = (0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.87, 0.95, 0.985)  # where the curve may bend
_NOTICEABLE = 1.1  # as a factor on the error


@dataclass(frozen=True)
class MissingCost(Part, kind="gap_cost"):
    """A weight for each column, and a rising curve from a row's sum of them to its extra error.

    That is as a multiple of the usual error, and independent of it.
    """

    weights: Annotated[np.ndarray, Key("weights")]
    sums: Annotated[np.ndarray, Key("sums")]
    errors: Annotated[np.ndarray, Key("errors")]
    most_usual: Annotated[float, Key("most_usual")] = _NOTICEABLE  # of `widening`, in the fit

    @classmethod
    def measure(
        cls,
        means_of: Callable[[Gappy], np.ndarray],
        filler: Imputer,
        sample: Gappy,
        usual_error: float,
    ) -> Self:
        """By how far the model's means move when cells of the rows of its fit are hidden."""
        n_rows, n_columns = sample.gaps.shape
        n_views = min(_MOST_VIEWS, _MOST_CELLS // n_columns, _VIEWS_OF_A_ROW * n_rows)
        parents, rng = np.arange(n_views) % n_rows, np.random.default_rng(0)
        rows, gaps = (each[parents] for each in sample)
        hidden = filler.hidden(varied_masks(n_views, n_columns, _MASK_PROBABILITY, rng)) & ~gaps
        views = Gappy(filler.fill(rows, gaps | hidden), gaps | hidden)
        moves = np.abs(means_of(views) - means_of(Gappy(rows, gaps))).sum(axis=1)
        cost = cls.of(hidden, moves / max(usual_error, 1e-3))
        return replace(cost, most_usual=max(cost.widening(sample.gaps).max(), _NOTICEABLE))

    @classmethod
    def of(cls, hidden: np.ndarray, errors: np.ndarray) -> Self:
        ridge = Ridge(hidden.shape[1], fit_intercept=False)
        weights = ridge.fit(hidden.astype(np.float64), np.square(errors)).coef_.clip(0)
        sums = hidden @ weights
        if not (is_hit := sums > 0).any():
            return cls(weights, np.zeros(1), np.zeros(1))
        sums, errors = sums[is_hit], errors[is_hit]
        edges = np.unique(np.quantile(sums, _SHARES_OF_VIEWS, method="lower"))
        parts = edges.searchsorted(sums, "right") - 1
        sums, errors = (np.bincount(parts, each) / np.bincount(parts) for each in (sums, errors))
        return cls(weights, np.r_[0, sums], np.maximum.accumulate(np.r_[0, errors]))

    def widening(self, gaps: np.ndarray) -> np.ndarray:
        """(n,): the factor by which each row's error grows. It is 1 without gaps."""
        return np.hypot(1, np.interp(gaps @ self.weights, self.sums, self.errors))
