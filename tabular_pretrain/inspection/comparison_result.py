"""The result of `compare_pretraining`: its scores, its verdict and its plot."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ._plotting import PLAIN_TEXT, axes_or_new, pyplot, short_labels
from .baselines import CONSTANT

# The names of our two models in the result.
WITHOUT_POOL = "ours without the pool"
WITH_POOL = "ours with the pool"

# A smaller gain counts as none. It is a share of the lead over a constant guess without the pool.
_MIN_USEFUL_GAIN = 0.05
_MIN_LABELS = 30  # with fewer, no verdict is safe
_MIN_FOLDS = 5  # with fewer, the verdict says that more folds might settle it


def paired_interval(differences: np.ndarray, test_to_train: float) -> tuple[float, float]:
    """Return a 95% interval for the mean difference over folds.

    Folds share training rows, so the variance is widened as Nadeau and Bengio (2003) propose.
    """
    n_folds = len(differences)
    deviation = np.sqrt((1 / n_folds + test_to_train) * differences.var(ddof=1))
    margin = stats.t.ppf(0.975, n_folds - 1) * deviation
    return float(differences.mean() - margin), float(differences.mean() + margin)


class PretrainingComparison:
    """The result of `compare_pretraining`. Higher scores are better.

    Attributes
    ----------
    verdict : str
        One line. It begins with "Pretraining helped", "No gain" or "Too few labels to tell".
    scores : DataFrame with a row for each model
        `score` is its mean over the folds. `lead` is by how much our model with the pool is
        ahead of it, and `lead_low` and `lead_high` bound that with 95% confidence.
    fold_scores : DataFrame with a row for each fold and a column for each model
    curve : DataFrame or None
        The mean scores for each of `n_labels`, and for all the labels of a training fold.
    scoring : str

    See Also
    --------
    compare_pretraining : Tells whether the pool helps on your table.

    Notes
    -----
    - "Pretraining helped": the 95% interval of the pool's gain lies above 0, and ours beats a
      constant guess.
    - "No gain": the interval rules out a gain of 5% of the lead over a constant guess, or it shows
      a loss, or ours is no better than that guess.
    - "Too few labels to tell": neither, as always below 30 labels.

    Folds share training rows, so the intervals have Nadeau and Bengio's correction.

    Examples
    --------
    >>> compare_pretraining(X, y, X_unlabeled=pool).plot()  # doctest: +SKIP
    """

    def __init__(
        self,
        *,
        fold_scores: pd.DataFrame,
        n_labels: int,
        test_to_train: float,
        scoring: str,
        curve: pd.DataFrame | None = None,
    ) -> None:
        self.fold_scores, self.scoring, self.curve = fold_scores, scoring, curve
        leads = fold_scores.rsub(fold_scores[WITH_POOL], axis=0)
        low, high = zip(
            *(paired_interval(leads[name].to_numpy(), test_to_train) for name in leads), strict=True
        )
        self.scores = pd.DataFrame(
            {"score": fold_scores.mean(), "lead": leads.mean(), "lead_low": low, "lead_high": high}
        )
        self.verdict = self._judge(n_labels)

    def _judge(self, n_labels: int) -> str:
        """Return the verdict in one line."""
        scores, without = self.scores, self.scores.loc[WITHOUT_POOL]
        skill = without.score - scores.score[CONSTANT]
        # A model may only be the better calibrated of two that have learned nothing.
        has_skill = scores.lead_low[CONSTANT] > 0
        if n_labels < _MIN_LABELS:
            finding = "Too few labels to tell"
        elif has_skill and without.lead_low > 0:
            finding = "Pretraining helped"
        elif not has_skill and scores.lead[CONSTANT] <= 0:
            finding = "No gain, even over a constant guess"
        elif without.lead_high < 0:
            finding = "No gain, but a loss"
        elif has_skill and without.lead_high <= _MIN_USEFUL_GAIN * skill:
            finding = "No gain"
        elif len(self.fold_scores) < _MIN_FOLDS:
            finding = "Too few labels to tell, or too few folds"
        else:
            finding = "Too few labels to tell"

        rival = scores.drop([CONSTANT, WITHOUT_POOL, WITH_POOL]).score.idxmax()
        standing = "too close to call"
        if n_labels >= _MIN_LABELS and scores.lead_high[rival] < 0:
            standing = "better than ours"
        elif n_labels >= _MIN_LABELS and scores.lead_low[rival] > 0:
            standing = "behind ours"
        return (
            f"{finding}: {self.scoring} is {scores.score[WITH_POOL]:.4g} with the pool and "
            f"{without.score:.4g} without (95% interval of the gain: {without.lead_low:+.2g} to "
            f"{without.lead_high:+.2g}); the best other model, {rival!r}, has "
            f"{scores.score[rival]:.4g} and is {standing}."
        )

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.scores.to_string(float_format='{:.4g}'.format)}"

    def plot(self, ax: Any = None) -> "PretrainingComparison":
        """Draw each model's score, and the curve if there is one. This needs the extra `plot`.

        Parameters
        ----------
        ax : matplotlib Axes, a pair of them for a result with a curve, or None

        Returns
        -------
        self, with `ax_` and `figure_`
        """
        height = 1.5 + 0.4 * len(self.scores)
        if self.curve is None:
            ax = axes_or_new(ax, figsize=(7, height))
        elif ax is None:
            ax = pyplot().subplots(1, 2, layout="constrained", figsize=(12, height + 0.5))[1]
        axes = np.ravel(ax)
        self._plot_scores(axes[0])
        if self.curve is not None and len(axes) > 1:
            self._plot_curve(axes[1], self.curve)
        self.ax_, self.figure_ = ax, axes[0].figure
        return self

    def _shown(self) -> pd.DataFrame:
        """Return the scores to plot, without a constant guess that would squeeze the others."""
        others = self.scores.drop(CONSTANT)
        is_far = self.scores.lead[CONSTANT] > 1.5 * max(others.lead_high.max(), 0)
        return others if is_far else self.scores

    def _color(self, name: str) -> str:
        names = [WITH_POOL, *self.scores.index.drop(WITH_POOL)]
        return f"C{names.index(name)}"

    def _plot_scores(self, ax: Any) -> None:
        shown = self._shown()
        for position, (name, row) in enumerate(shown.iterrows()):
            margin = (row.lead_high - row.lead_low) / 2
            ax.errorbar(row.score, position, xerr=margin, fmt="o", color=self._color(name))
        ax.axvline(shown.score[WITH_POOL], color=self._color(WITH_POOL), ls=":")
        ax.set_yticks(range(len(shown)), short_labels(shown.index), **PLAIN_TEXT)
        ax.set_ylim(len(shown) - 0.5, -0.5)
        ax.set_xlabel(
            f"{self.scoring} (higher is better)\nA bar that crosses the line is too close to call.",
            **PLAIN_TEXT,
        )
        ax.set_title(self.verdict.partition(":")[0])

    def _plot_curve(self, ax: Any, curve: pd.DataFrame) -> None:
        names = self._shown().index
        lines = [ax.plot(curve[name], "o-", color=self._color(name))[0] for name in names]
        for text in ax.legend(lines, short_labels(names)).get_texts():
            text.set(**PLAIN_TEXT)
        ax.set(xscale="log", xlabel="labels")
        ax.set_xticks(curve.index, map(str, curve.index))
        ax.minorticks_off()
        ax.set_ylabel(self.scoring, **PLAIN_TEXT)
