"""Choosing the probability above which rows are flagged as one class."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..support.parameters import LEVEL, NONE, check_parameters
from ..support.types import FilePath, Vector
from ..tables.source import open_source
from ..tables.unlabeled import PoolLike
from .evidence import fair_sample
from .models import as_model
from .ranking import PairedScores, Ranking, check_positive_class, paired_answers, positive_class
from .thresholds import ERRS_TOO_OFTEN, Cuts, lost_by_copying

_RULES = {"recall": LEVEL | NONE, "precision": LEVEL | NONE, "confidence": LEVEL}
_ROUNDING = 1e-4  # of a probability, by another runtime, as a share of its size


def choose_threshold(
    model: Any,
    X: PoolLike | FilePath,
    y: Vector | None = None,
    *,
    recall: float | None = None,
    precision: float | None = None,
    pos_label: Hashable | None = None,
    confidence: float = 0.9,
    groups: Vector | None = None,
    sample_weight: Vector | None = None,
) -> pd.Series:
    """Return a threshold on `predict_proba` that is promised to reach a recall or a precision.

    A row is flagged if its probability of `pos_label` is at or above the threshold. The promise
    holds in the long run, for rows like those of X. The probabilities need not be calibrated.

    Parameters
    ----------
    model : fitted classifier with `predict_proba`
        Without y, one of this package's classifiers, whose held-out rows stand in for y. With y,
        any classifier or an AutoGluon predictor.
    X : DataFrame, array, UnlabeledRows, or the path of a Parquet file or folder
        Rows like those that the threshold will be used on.
    y : array of shape (n_samples,), or None
        Labels for a random sample of X that the model was not fitted on, and missing elsewhere.
        Unless X has an index of its own, it may be a Series of those alone, indexed by position.
    recall : float or None
        The share of the class that must be flagged. As few rows as possible are flagged.
    precision : float or None
        The share of the flagged rows that must be of the class. As many rows as possible are
        flagged. Give either this or `recall`.
    pos_label : a class, or None
        The class to flag. Of two classes, it is by default the rarer one in the sample.
    confidence : float
        The chance that the aim is reached.
    groups : array aligned with y, or None
        If whole groups were sampled, such as all the rows of some people, each row's group.
    sample_weight : array aligned with y, or None
        If rows were sampled with unequal chances, one over each row's chance.

    Returns
    -------
    Series, whose name is the class
        "threshold"; the "recall" and the "precision" that the labels show there, which are
        estimates; and "share_flagged", the share of the rows of X that reach it.

    Raises
    ------
    ValueError
        If there are too few labels of the class: an aim of 0.8 needs 11, and 0.95 needs 45. If
        `precision` is out of reach, in which case it gives the best that can be promised. Also if
        the labels, those of y or else of the fit, are clearly no fair sample of X.

    See Also
    --------
    tabular_pretrain.inspection.ThresholdDisplay : Plots precision against recall.
    sklearn.model_selection.FixedThresholdClassifier : Makes `predict` use the threshold.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, truth = make_classification(5300, weights=[0.9], random_state=0)
    >>> model = LogisticRegression().fit(X[5000:], truth[5000:])
    >>> y = pd.Series(truth[:500])  # the rows are in random order
    >>> chosen = choose_threshold(model, X[:5000], y, recall=0.8)
    >>> is_flagged = model.predict_proba(X)[:, 1] >= chosen["threshold"]
    >>> bool(is_flagged[truth == 1].mean() > 0.8)
    True
    """
    promise = {"recall": recall, "precision": precision, "confidence": confidence}
    check_parameters(choose_threshold, promise, _RULES)
    if (aim := recall or precision) is None or (recall and precision):
        raise ValueError(f"Give either recall or precision. Got {recall=} and {precision=}.")
    model = as_model(model)
    check_positive_class(model, pos_label, "choose_threshold")
    source = open_source(X, model.columns)
    evidence = fair_sample(
        model, source, y, groups, sample_weight, "choose_threshold", for_new_rows=True
    )
    number = positive_class(evidence, pos_label)
    ranking, paired = Ranking.of(evidence, number), None
    if answers := paired_answers(model, evidence):
        theirs, own = answers
        chances = theirs.means[:, number]
        paired = PairedScores(theirs.outputs[:, number], own.outputs[:, number], chances)
    shortage = ranking.shortage(aim, 1 - confidence)
    if shortage and (recall or not ranking.share):
        name = "recall" if recall else "precision"
        raise ValueError(f"{name}={aim} with confidence={confidence} {shortage}, or ask for less.")

    if recall:
        in_sample = ranking.threshold_for_recall(aim, 1 - confidence)
        threshold = paired.with_same_recall(in_sample) if paired else in_sample
    else:
        threshold = in_sample = _threshold_for_precision(ranking, paired, aim, confidence)
    estimates = np.minimum(ranking.at(in_sample), ranking.at(threshold))

    n_flagged, next_lower = 0, 0.0
    for _, rows in source.blocks():
        scores = model.answer(rows)[0].outputs[:, number]
        n_flagged += int((scores >= threshold).sum())
        next_lower = scores[scores < threshold].max(initial=next_lower)
    # Many rows may have exactly this score. They must stay flagged if it is rounded differently.
    threshold = max(threshold * (1 - _ROUNDING), (threshold + next_lower) / 2)
    return pd.Series(
        [threshold, *estimates, n_flagged / len(source)],
        ["threshold", "recall", "precision", "share_flagged"],
        name=ranking.name,
    )


def _threshold_for_precision(
    ranking: Ranking, paired: PairedScores | None, precision: float, confidence: float
) -> float:
    """Return the lowest threshold that promises `precision`, or raise with the best that would."""
    cuts, risk = Cuts.of_class(ranking.members, ranking.others, ranking.worth), 1 - confidence
    flagged = sum(x.weight_above(cuts.thresholds) for x in (ranking.members, ranking.others))
    lost = np.zeros(len(cuts.thresholds))
    if paired:
        theirs, own, chances = paired
        lost = lost_by_copying((theirs, chances), (own, chances), cuts.thresholds)

    def within_reach(aim: float) -> tuple[Cuts, np.ndarray]:
        # No risk is spent on cuts that flag more rows than the whole class could make up for.
        n_cuts = max(int(np.sum(aim * flagged <= ranking.members.weights.sum())), 1)
        return cuts.first(n_cuts), 1 - aim - lost[:n_cuts]

    def last_to_pass(aim: float) -> int | None:
        tested, allowed = within_reach(aim)
        return tested.last_to_pass(tested.p_values(allowed), aim, risk)

    if (last := last_to_pass(precision)) is not None:
        return max(float(cuts.thresholds[last]), 0.0)
    tested, allowed = within_reach(precision)
    outlook = ERRS_TOO_OFTEN
    if shortage := ranking.shortage(precision, risk):
        outlook = f"Even a perfect model {shortage}"
    elif growth := tested.growth_needed(allowed, precision, risk):
        n_more = np.ceil((growth - 1) * len(ranking.members.scores))
        outlook = (
            f"If the model errs as it did on these labels, about {n_more:,.0f} more of that "
            f"class would do, which may take {n_more / ranking.share:,.0f} random rows"
        )
    lower = (x / 100 for x in range(99, 0, -1) if x / 100 < precision)
    if best := next((aim for aim in lower if last_to_pass(aim) is not None), None):
        outlook += f". With these labels, the best that can be promised is precision={best}"
    raise ValueError(
        f"No threshold can promise precision={precision} for the class {ranking.name!r} with "
        f"confidence={confidence}. {outlook}."
    )
