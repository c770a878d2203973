"""A plot of the embedding in two dimensions."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.utils import _safe_indexing, check_random_state

from ..support.types import Seed, TableLike, Vector
from ..tables.labels import RowOrder, as_labels, drop_missing_labels, find_missing_labels
from ._plotting import PLAIN_TEXT, axes_or_new, fitted_transformer, pyplot, short_labels, shortened
from .scoring import implies_regression

_MARKERS = "o^sDvP"  # they tell classes apart once the colours repeat
_N_COLORS = 10  # in matplotlib's cycle
_MAX_NUMERIC_CLASSES = 30  # more read better on a colour bar than in a legend
_MAX_COMPONENTS = 50  # t-SNE is slow on more, and they are mostly noise
_LEGEND_ROWS = 18  # as many as fit beside a figure of the default height


class EmbeddingDisplay:
    """Rows as points, coloured by label. Rows without a label are grey.

    Parameters
    ----------
    points : array of shape (n_rows, 2)
    labels : array of shape (n_rows,), or None
        Classes get a legend; a quantity gets a colour bar.
    axis_name : str

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    scatters_ : list of matplotlib PathCollection

    See Also
    --------
    TrainingCurveDisplay : The loss during training.

    Notes
    -----
    Of a Pipeline, pass the step that pretrains. A predictor shows its `transformer_`.

    Examples
    --------
    >>> EmbeddingDisplay.from_estimator(mcl, X, y)  # doctest: +SKIP
    """

    def __init__(self, *, points: ArrayLike, labels: Any = None, axis_name: str = "axis") -> None:
        self.points = np.asarray(points)
        self.labels = labels
        self.axis_name = axis_name

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: TableLike,
        y: Vector | None = None,
        *,
        method: str = "tsne",
        max_rows: int = 2000,
        random_state: Seed = 0,
        ax: Any = None,
    ) -> Self:
        """Plot the features that a fitted transformer or classifier gives `X`.

        Parameters
        ----------
        estimator : fitted estimator
        X : DataFrame or array
            Rows that trained a supervised encoder look tidier than new ones will.
        y : array of shape (n_samples,), or None
            The labels, some of which may be missing.
        method : {"tsne", "pca"}
        max_rows : int
            A longer X is sampled. Unlabelled rows take at most half, if there are others.
        random_state : int, RandomState or None
        ax : matplotlib Axes or None
        """
        if method not in ("tsne", "pca"):
            raise ValueError(f"method must be 'tsne' or 'pca'. Got {method!r} instead.")
        transformer, rng = fitted_transformer(estimator), check_random_state(random_state)
        if min(len(X), max_rows) < 3:
            raise ValueError(f"A plot needs 3 rows, but X has {len(X)} and max_rows is {max_rows}.")
        pyplot()  # fail before the slow part
        labels = as_labels([None] * len(X) if y is None else y, RowOrder(X, len(X)))
        shown = _sample_rows(find_missing_labels(labels), max_rows, rng)
        features = np.asarray(transformer.transform(_safe_indexing(X, shown)))
        n_components = min(_MAX_COMPONENTS, *features.shape)
        points = PCA(n_components, random_state=rng).fit_transform(features)
        if method == "tsne":
            perplexity = min(30, (len(points) - 1) / 3)
            points = TSNE(perplexity=perplexity, random_state=rng).fit_transform(points)
        return cls(
            points=points[:, :2],
            labels=None if y is None else labels.iloc[shown],
            axis_name="t-SNE" if method == "tsne" else "principal component",
        ).plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        ax = axes_or_new(ax)
        self.scatters_: list[Any] = []
        self.ax_, self.figure_ = ax, ax.figure
        ax.set(xlabel=f"{self.axis_name} 1", ylabel=f"{self.axis_name} 2", xticks=[], yticks=[])
        if self.labels is None:
            self._scatter(self.points)
            return self

        labels = as_labels(self.labels, RowOrder(self.points, len(self.points)))
        is_missing = find_missing_labels(labels)
        known, points = drop_missing_labels(labels, is_missing), self.points[~is_missing]
        title = "" if labels.name is None else shortened(labels.name)
        legend = []
        if is_missing.any():
            legend.append((self._scatter(self.points[is_missing], color="0.85"), "unlabelled"))
        is_numeric = known.dtype.kind in "iuf"
        if is_numeric and implies_regression(known, max_classes=_MAX_NUMERIC_CLASSES):
            low, high = np.quantile(known, [0.01, 0.99])
            dots = self._scatter(points, c=known.to_numpy(float), vmin=low, vmax=high)
            ax.figure.colorbar(dots, ax=ax, extend="both").set_label(title, **PLAIN_TEXT)
            title = ""  # the colour bar has it
        else:
            codes, classes = pd.factorize(known, sort=True)
            for code, name in enumerate(short_labels(classes)):
                marker = _MARKERS[code // _N_COLORS % len(_MARKERS)]
                dots = self._scatter(points[codes == code], color=f"C{code}", marker=marker)
                dots.set_zorder(2 - np.mean(codes == code))  # rare classes on top
                legend.append((dots, name))
        self._add_legend(legend[: _N_COLORS * len(_MARKERS)], title)
        return self

    def _scatter(self, points: np.ndarray, **style: Any) -> Any:
        self.scatters_.append(self.ax_.scatter(*points.T, s=12, linewidths=0, **style))
        return self.scatters_[-1]

    def _add_legend(self, entries: list[tuple[Any, str]], title: str) -> None:
        if not entries:
            return
        handles, names = zip(*entries, strict=True)
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(entries) > 1 else {}
        n_columns = -(-len(entries) // _LEGEND_ROWS)
        legend = self.ax_.legend(
            handles, ["-"] * len(names), ncols=n_columns, markerscale=2, **beside
        )
        legend.set_title(title)
        # Set afterwards, because matplotlib drops a label that begins with an underscore.
        for text, name in zip(
            [legend.get_title(), *legend.get_texts()], [title, *names], strict=True
        ):
            text.set(text=name, **PLAIN_TEXT)


def _sample_rows(is_missing: np.ndarray, max_rows: int, rng: np.random.RandomState) -> np.ndarray:
    """Return the positions to plot. Labelled rows get half of them, if there are that many."""
    labeled, unlabeled = (
        rng.permutation(np.flatnonzero(mask)) for mask in (~is_missing, is_missing)
    )
    labeled = labeled[: max(max_rows // 2, max_rows - len(unlabeled))]
    return np.sort(np.r_[labeled, unlabeled[: max_rows - len(labeled)]])
