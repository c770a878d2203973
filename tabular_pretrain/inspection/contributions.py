"""A plot of why one row got its prediction."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..support.types import TableLike
from ..tables.frames import as_frame
from ._plotting import (
    PLAIN_TEXT,
    axes_for_bars,
    fitted_predictor,
    largest_first,
    short_labels,
    shortened,
)


class ContributionDisplay:
    """A waterfall from the baseline to one row's prediction, a column at a time.

    Parameters
    ----------
    contributions : Series
        A row of `explain`.
    baseline : float
    cells : list or None
        The row's own values, in the same order, to show beside the columns' names.
    output_name : str
        What is predicted.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    bars_ : matplotlib BarContainer

    See Also
    --------
    ImportanceDisplay : The columns' importance over all rows.

    Examples
    --------
    >>> ContributionDisplay.from_estimator(model, X.iloc[[0]])  # doctest: +SKIP
    """

    def __init__(
        self,
        *,
        contributions: pd.Series,
        baseline: float,
        cells: list[object] | None = None,
        output_name: str = "prediction",
    ) -> None:
        self.contributions = contributions
        self.baseline = baseline
        self.cells = cells
        self.output_name = output_name

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: TableLike,
        *,
        target_class: Hashable | None = None,
        max_columns: int = 10,
        ax: Any = None,
    ) -> Self:
        """Plot a fitted predictor's `explain` of X, which is one row or a dict."""
        model, (row, _) = fitted_predictor(estimator), as_frame(X, "X")
        if len(row) != 1:
            raise ValueError(f"X must be one row, as X.iloc[[0]] is, but has {len(row)}.")
        contributions = model.explain(X, target_class=target_class).iloc[0]
        baseline, name = model.baseline_prediction_, "prediction"
        if hasattr(model, "classes_"):
            shown = model.predict(X)[0] if target_class is None else target_class
            position = pd.Index(model.classes_).get_loc(shown)
            baseline = baseline[position]
            name = f"probability of {short_labels(model.classes_)[position]}"
        cells = row.astype(object).iloc[0].tolist()
        if len(cells) > len(contributions):  # `explain` leaves out an array's training-only columns
            cells = model._front_end.schema.without_skipped(cells)
        display = cls(contributions=contributions, baseline=baseline, cells=cells, output_name=name)
        return display.plot(ax=ax, max_columns=max_columns)

    def plot(self, ax: Any = None, *, max_columns: int = 10) -> Self:
        """Draw on `ax`, or on a new figure. Columns beyond `max_columns` share one bar."""
        labels = short_labels(self.contributions.index)
        if self.cells is not None:
            labels = [
                f"{name} = {_format_cell(x)}" for name, x in zip(labels, self.cells, strict=True)
            ]
        labels, parts = largest_first(labels, self.contributions.to_numpy(), max_columns)
        ax, places = axes_for_bars(ax, labels), np.arange(len(parts))
        ax.use_sticky_edges = False
        ends = self.baseline + parts.cumsum()
        colors = np.where(parts > 0, "tab:red", "tab:blue").tolist()
        self.bars_ = ax.barh(places, parts, left=ends - parts, color=colors)
        beside = {"transform": ax.get_yaxis_transform(), "va": "center"}
        for place, part in enumerate(parts):
            ax.text(1.01, place, _format_number(part, "+"), **beside)
        start, end = self.baseline, ends[-1]
        ax.axvline(start, color="0.4", ls=":", label=f"baseline: {_format_number(start)}")
        ax.axvline(end, color="0.1", lw=1, label=f"this row: {_format_number(end)}")
        ax.set_xlabel(self.output_name, **PLAIN_TEXT)
        ax.legend(loc="best")
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _format_number(value: float, sign: str = "") -> str:
    """Return the number with three digits, or rounded to a whole one from 100 on."""
    return f"{value:{sign},.0f}" if 100 <= abs(value) < 1e12 else f"{value:{sign}.3g}"


def _format_cell(cell: object) -> str:
    """Return a cell as a short text on one line."""
    if pd.isna(cell):
        return "missing"
    return f"{cell:.7g}" if isinstance(cell, float) else shortened(" ".join(str(cell).split()))
