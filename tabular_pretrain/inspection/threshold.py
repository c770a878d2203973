"""A plot of precision against recall, for one class."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd

from ..labeling.evidence import fair_sample, held_out_sample
from ..labeling.models import as_model
from ..labeling.ranking import Ranking, check_positive_class, positive_class
from ..model.summary import SortedScores
from ..support.parameters import NONE, PROBABILITY, check_parameters
from ..support.types import FilePath, Vector
from ..tables.source import open_source
from ..tables.unlabeled import PoolLike
from ._plotting import PLAIN_TEXT, axes_or_new, shortened

_N_DRAWS = 400  # of the bootstrap, which leaves ten beyond each edge of the band


class ThresholdDisplay:
    """Precision against recall for one class, with a 95% band and a mark at a chosen threshold.

    Parameters
    ----------
    curve : DataFrame
        A row for each score of the class's own rows, from the highest down. It has the "threshold",
        the "recall" and "precision" there, and the interval of the precision at that recall, from
        "low" to "high".
    pos_label : the class
    constant_guess : float
        The precision of flagging every row, which is the class's share.
    mark : Series or None
        The "threshold" to mark, with its "recall" and "precision".

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    line_ : matplotlib Line2D

    See Also
    --------
    tabular_pretrain.choose_threshold : Finds the threshold that promises a recall or a precision.

    Examples
    --------
    >>> chosen = choose_threshold(model, pool, recall=0.8)  # doctest: +SKIP
    >>> ThresholdDisplay.from_estimator(model, threshold=chosen["threshold"])  # doctest: +SKIP
    """

    def __init__(
        self,
        *,
        curve: pd.DataFrame,
        pos_label: Hashable,
        constant_guess: float,
        mark: pd.Series | None = None,
    ) -> None:
        self.curve, self.pos_label = curve, pos_label
        self.constant_guess, self.mark = constant_guess, mark

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: PoolLike | FilePath | None = None,
        y: Vector | None = None,
        *,
        threshold: float | None = None,
        pos_label: Hashable | None = None,
        groups: Vector | None = None,
        sample_weight: Vector | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot a fitted classifier's held-out rows, or a random sample of X that y labels.

        The arguments are those of `choose_threshold`, and unfair labels are refused as they are
        there. Without X, the held-out rows need to stand only for the fit's own pool.
        """
        check_parameters(cls, {"threshold": threshold}, {"threshold": PROBABILITY | NONE})
        model, name = as_model(estimator), cls.__name__
        check_positive_class(model, pos_label, name)
        if X is not None:
            source = open_source(X, model.columns)
            evidence = fair_sample(model, source, y, groups, sample_weight, name, for_new_rows=True)
        elif y is None and groups is None and sample_weight is None:
            evidence = held_out_sample(model, name)
        else:
            raise ValueError("y, groups and sample_weight describe a sample of X, but X is None.")
        ranking, mark = Ranking.of(evidence, positive_class(evidence, pos_label)), None
        if not ranking.share:
            raise ValueError(f"No label is of the class {ranking.name!r}. Label more random rows.")
        if threshold is not None:
            values = [threshold, *ranking.at(threshold)]
            mark = pd.Series(values, ["threshold", "recall", "precision"])
        display = cls(
            curve=_curve(ranking), pos_label=ranking.name, constant_guess=ranking.share, mark=mark
        )
        return display.plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        ax = axes_or_new(ax, figsize=(6, 4.2))
        curve = pd.concat([self.curve[:1].assign(recall=0.0), self.curve])
        [self.line_] = ax.step(curve["recall"], curve["precision"], label="estimate")
        color, band = self.line_.get_color(), (curve[x] for x in ("recall", "low", "high"))
        ax.fill_between(*band, step="pre", color=color, alpha=0.2, lw=0, label="95% interval")
        ax.axhline(self.constant_guess, color="0.5", linestyle="--", label="constant guess")
        if (mark := self.mark) is not None:
            label = f"threshold {mark['threshold']:.3g}"
            ax.plot(mark["recall"], mark["precision"], "o", color="tab:orange", label=label)
        ax.set(xlim=(0, 1.02), ylim=(0, 1.02))
        ax.set_xlabel("recall: the share of the class that is flagged")
        ax.set_ylabel("precision: the share of flags that are right")
        ax.set_title(f"Flagging the class {shortened(repr(self.pos_label))}", **PLAIN_TEXT)
        ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _curve(ranking: Ranking) -> pd.DataFrame:
    """Return the curve, with the Bayesian bootstrap's interval for the precision at each recall.

    The lower end allows for one more wrong row at the very top, and the upper end for one more
    right one. Otherwise a stretch without errors would seem certain.
    """
    sides, worth, rng = (ranking.members, ranking.others), ranking.worth, np.random.default_rng(0)
    thresholds = np.unique(ranking.members.scores)[::-1]

    def redrawn(side: SortedScores) -> np.ndarray:
        factors = rng.gamma(worth, 1 / worth, len(side.scores))
        return SortedScores(side.scores, side.weights * factors).weight_above(thresholds)

    found, wrong = (side.weight_above(thresholds) for side in sides)
    recall, lows, highs = found / found[-1], [], []
    of_one_row = [side.weights.sum() / max(len(side.weights), 1) / worth for side in sides]
    for _ in range(_N_DRAWS):
        members, others = map(redrawn, sides)
        n_right = recall * members[-1]
        n_flagged = n_right + others[members.searchsorted(n_right)]
        one_right, one_wrong = rng.exponential(of_one_row)
        lows.append(n_right / (n_flagged + one_wrong))
        highs.append((n_right + one_right) / (n_flagged + one_right))
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "recall": recall,
            "precision": found / (found + wrong),
            "low": np.quantile(lows, 0.025, axis=0),
            "high": np.quantile(highs, 0.975, axis=0),
        }
    )
