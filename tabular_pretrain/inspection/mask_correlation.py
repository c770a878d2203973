"""A plot of the masks that AMCL has learned."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ._plotting import PLAIN_TEXT, axes_or_new, fitted_transformer, short_labels

_MAX_COLUMNS = 30  # more names would overlap


class MaskCorrelationDisplay:
    """The correlation between the columns' masks. Blue pairs are seldom hidden together.

    Parameters
    ----------
    correlation : DataFrame of shape (n_columns, n_columns)

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    image_ : matplotlib AxesImage

    See Also
    --------
    tabular_pretrain.AMCLTransformer : Also learns which columns not to hide together.

    Notes
    -----
    A blue pair suggests that one column stands in for the other. Pale values are mostly noise.

    Examples
    --------
    >>> MaskCorrelationDisplay.from_estimator(amcl)  # doctest: +SKIP
    """

    def __init__(self, *, correlation: pd.DataFrame) -> None:
        self.correlation = correlation

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, *, columns: Sequence[Any] | None = None, ax: Any = None
    ) -> Self:
        """Plot a fitted `AMCLTransformer`, or that of a fitted predictor.

        Without `columns`, a table of more than 30 is cut to those with the strongest correlations.
        """
        transformer = fitted_transformer(estimator)
        if not hasattr(transformer, "mask_correlation_"):
            raise TypeError(
                f"{type(estimator).__name__} learns no masks. Pass a fitted AMCLTransformer."
            )
        correlation = pd.DataFrame(transformer.mask_correlation_).rename(index=str, columns=str)
        n_columns = len(correlation)
        if columns is None:
            strength = np.abs(correlation.to_numpy() - np.eye(n_columns)).max(axis=0)
            names = list(correlation.index[np.sort(np.argsort(-strength)[:_MAX_COLUMNS])])
        else:
            names = [str(column) for column in columns]
        if unknown := [name for name in names if name not in correlation]:
            raise ValueError(f"columns holds {unknown}, for which no mask was learned.")
        display = cls(correlation=correlation.loc[names, names]).plot(ax=ax)
        if len(names) < n_columns:
            display.ax_.set_title(f"{len(names)} of {n_columns} columns")
        return display

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        names = short_labels(self.correlation.columns)
        side = max(4.5, 2.5 + 0.18 * len(names))
        ax = axes_or_new(ax, figsize=(side + 1.2, side))
        self.image_ = ax.imshow(self.correlation.to_numpy(), cmap="RdBu_r", vmin=-1, vmax=1)
        ax.set_xticks(range(len(names)), names, rotation=90, **PLAIN_TEXT)
        ax.set_yticks(range(len(names)), names, **PLAIN_TEXT)
        ax.figure.colorbar(self.image_, ax=ax, label="correlation of masks")
        self.ax_, self.figure_ = ax, ax.figure
        return self
