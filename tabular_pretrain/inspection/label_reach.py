"""A plot of where the labelled rows lie in the pool."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from ..learn.differences import difference_sizes
from ..model.model import Model
from ..support.slicing import sample_rows
from ..support.types import TableLike
from ..tables.cells.distinct import Cells
from ..tables.columns.dates import DateScaler
from ..tables.columns.scaling import Scaler
from ..tables.front_end import FrontEnd
from ..tables.rows import Rows
from ..tables.table import read_table
from ..tables.unlabeled import PoolLike
from ._plotting import PLAIN_TEXT, fitted_predictor, pyplot, short_labels

_MAX_ROWS = 5000  # enough for a smooth histogram
_N_BINS = 25  # as many as a small panel can show
_MAX_LEVELS = 8  # more names would overlap in such a panel
_COLORS = {"pool, like the labelled": "0.75", "pool, beyond the labels": "tab:orange"}


class LabelReachDisplay:
    """The labelled rows against the pool, in the columns that matter and best tell them apart.

    Parameters
    ----------
    labeled, pool : DataFrame
        The columns to show, as numbers, dates or categories.
    is_like_labeled : array of bool, for each row of `pool`

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes, one for each column
    figure_ : matplotlib Figure

    See Also
    --------
    tabular_pretrain.LabelsUnlikePoolWarning : Says the same in words.

    Examples
    --------
    >>> LabelReachDisplay.from_estimator(model, X, pool)  # doctest: +SKIP
    """

    def __init__(
        self, *, labeled: pd.DataFrame, pool: pd.DataFrame, is_like_labeled: np.ndarray
    ) -> None:
        self.labeled, self.pool, self.is_like_labeled = labeled, pool, is_like_labeled

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: TableLike,
        X_unlabeled: PoolLike,
        *,
        max_columns: int = 3,
        ax: Any = None,
    ) -> Self:
        """Plot the labelled rows X of a fitted classifier or regressor against a pool."""
        check_scalar(max_columns, "max_columns", Integral, min_val=1)
        model = fitted_predictor(estimator)._fitted
        front_end = model.front_end
        given = read_table(X, None, X_unlabeled, cls.__name__, front_end.schema)
        if not len(given.pool):
            raise ValueError(f"{cls.__name__} needs unlabelled rows, but X_unlabeled is empty.")
        frames = [sample_rows(each, _MAX_ROWS) for each in (given.X, given.pool)]
        labeled, pool = map(front_end.encode, frames)
        is_like = model.is_like_labeled(model.predict(pool))
        others = pool if is_like.all() else pool[~is_like]
        names = _columns_that_differ(model, labeled, others)
        ours, theirs = (_columns_as_read(each, front_end, names[:max_columns]) for each in frames)
        return cls(labeled=ours, pool=theirs, is_like_labeled=is_like).plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, which holds an Axes for each column, or on a new figure."""
        n_columns = self.labeled.shape[1]
        if ax is None:
            size = max(3.6 * n_columns, 6.5), 3.6
            ax = pyplot().subplots(1, n_columns, figsize=size, layout="constrained")[1]
        if (axes := np.ravel(ax)).size < n_columns:
            raise ValueError(
                f"ax must hold {n_columns} Axes, one for each column. Got {axes.size}."
            )
        for each, name, label in zip(axes, self.labeled, short_labels(self.labeled), strict=False):
            self._draw(each, self.labeled[name], self.pool[name])
            each.set_title(label, **PLAIN_TEXT)
        self.axes_, self.figure_ = axes, axes[0].figure
        self.figure_.legend(
            *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3
        )
        return self

    def _draw(self, ax: Any, labeled: pd.Series, pool: pd.Series) -> None:
        """Draw bars for the pool and a line for the labelled rows, each as shares of its rows."""
        both = pd.concat([labeled, pool], ignore_index=True)
        if both.dtype.kind in "fM" and both.nunique() > _MAX_LEVELS:
            values, edges = _bin_values(ax, both)
        else:
            values, edges = _bin_levels(ax, both)
        ours, theirs = np.split(values, [len(labeled)])
        parts = [theirs[self.is_like_labeled], theirs[~self.is_like_labeled]]
        weights = [np.full(len(part), 1 / len(pool)) for part in parts]
        ax.hist(
            parts, edges, weights=weights, stacked=True, color=[*_COLORS.values()], label=[*_COLORS]
        )
        shares = np.histogram(ours, edges)[0] / len(ours)
        ax.stairs(shares, edges, color="tab:blue", linewidth=2, label="labelled")
        ax.set_ylabel("share of rows")


def _columns_that_differ(model: Model, labeled: Rows, others: Rows) -> list[str]:
    """Return the columns that matter, beginning with those that best tell the rows apart.

    A row can be unlike the labelled ones by its values or by its missing values, so both count.
    """
    layout = model.front_end.layout
    checked = model.support.columns if model.support else list(layout.columns)
    by_values = difference_sizes(labeled.values, others.values, layout, checked)
    by_missing = pd.Series(others.missing.mean(0) - labeled.missing.mean(0), layout.columns)
    sizes = pd.concat([by_values, by_missing[by_missing > 0]], axis=1).max(axis=1)
    return list(sizes.sort_values(ascending=False, kind="stable").index)


def _bin_values(ax: Any, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Set up an axis of numbers or dates, and return each row's place and the bins' edges.

    The outer bins take the farthest rows. Missing values get a bin of their own on the right.
    """
    from matplotlib import dates

    values = column.to_numpy()
    if column.dtype.kind == "M":
        values = dates.date2num(values)
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=5)
    low, high = np.nanquantile(values, [0.005, 0.995])
    edges = np.histogram_bin_edges([low, high], _N_BINS)
    if not np.nanmax(values % 1) and column.dtype.kind == "f":  # as many whole numbers in each bin
        width = np.ceil((high - low + 1) / _N_BINS)
        edges = np.arange(np.floor(low) - 0.5, high + width, width)
    width = edges[1] - edges[0]
    values = values.clip(edges[0], edges[-1] - width / 2)
    if np.isnan(values).any():
        edges = np.r_[edges, edges[-1] + width * np.array([2, 3])]
        values = np.nan_to_num(values, nan=edges[-2:].mean())
        ax.axvspan(edges[-2] - width, edges[-1] + width, color="0.95", zorder=0)
        ax.text(edges[-2:].mean(), 1.01, "missing", ha="center", transform=ax.get_xaxis_transform())
    return values, edges


def _bin_levels(ax: Any, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Set up an axis of the most frequent levels, and return each row's place and the edges."""
    cells = Cells.of(column, [])
    levels = pd.Series(cells.by_row(cells.texts, "missing"))
    names = levels.value_counts().index[:_MAX_LEVELS]
    if column.dtype.kind == "f":
        names = names[pd.to_numeric(names, errors="coerce").argsort()]
    places = names.get_indexer(levels)
    labels = short_labels(names) + ["others"] * bool((places < 0).any())
    ax.set_xticks(range(len(labels)), labels, rotation=45, ha="right", **PLAIN_TEXT)
    return np.where(places < 0, len(names), places), np.arange(len(labels) + 1) - 0.5


def _columns_as_read(frame: pd.DataFrame, front_end: FrontEnd, names: list[str]) -> pd.DataFrame:
    """Return the columns with numbers and dates as values, and a text as its length."""
    columns: dict[str, Any] = {}
    if set(names) - set(frame):  # the outputs of a user's preprocessor
        columns |= zip(front_end.layout.names, front_end.encode(frame).values.T, strict=True)
    columns |= {name: frame[name].to_numpy() for name in names if name in frame}
    for step in front_end.steps:
        if isinstance(step, Scaler):
            for name, values in step.unscaled(map(frame.get, step.forms)).items():
                is_date = isinstance(step, DateScaler)
                columns[name] = pd.to_datetime(values, unit="D") if is_date else values
    shown = pd.DataFrame({name: columns[name] for name in names})
    for name in set(names) & set(front_end.layout.text_slots):
        shown[name] = shown[name].astype("string").str.len().astype(float)
        shown = shown.rename(columns={name: f"length of {name}"})
    return shown.astype(dict.fromkeys(shown.select_dtypes("integer"), float))
