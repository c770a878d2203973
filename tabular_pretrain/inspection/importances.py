"""A plot of the columns that a model relies on."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ._plotting import axes_for_bars, fitted_predictor, largest_first, short_labels


class ImportanceDisplay:
    """A bar for each column's share of `feature_importances_`, the largest first.

    Parameters
    ----------
    importances : Series, indexed by column

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    bars_ : matplotlib BarContainer

    See Also
    --------
    ContributionDisplay : The columns' parts in one prediction.

    Examples
    --------
    >>> ImportanceDisplay.from_estimator(model, max_columns=5)  # doctest: +SKIP
    """

    def __init__(self, *, importances: pd.Series) -> None:
        self.importances = importances

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, *, max_columns: int = 20, ax: Any = None
    ) -> Self:
        """Plot the importances of a fitted classifier or regressor."""
        model = fitted_predictor(estimator)
        importances = pd.Series(model.feature_importances_, model.column_report_.index)
        return cls(importances=importances).plot(ax=ax, max_columns=max_columns)

    def plot(self, ax: Any = None, *, max_columns: int = 20) -> Self:
        """Draw on `ax`, or on a new figure. Columns beyond `max_columns` share one bar."""
        names = short_labels(self.importances.index)
        labels, shares = largest_first(names, self.importances.to_numpy(), max_columns)
        ax = axes_for_bars(ax, labels)
        colors = ["tab:blue" if place < max_columns else "0.7" for place in range(len(shares))]
        self.bars_ = ax.barh(np.arange(len(shares)), shares, color=colors)
        ax.set_xlabel("share of importance")
        self.ax_, self.figure_ = ax, ax.figure
        return self
