"""Labelling the rows of which a model is sure enough."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..model.summary import SortedScores
from ..support.parameters import LEVEL, PROBABILITY, Rule, check_parameters
from ..support.types import FilePath, Vector
from ..support.warning import warn_the_caller
from ..tables.source import Source, open_source
from ..tables.unlabeled import PoolLike
from .evidence import REMEDY, Evidence, fair_sample
from .models import AnyModel, as_model
from .ranking import PairedScores, Ranking, paired_answers
from .thresholds import ERRS_TOO_OFTEN, Cuts, fewest_labels, lost_by_copying

_ONE = Rule("1 for no limit", lambda value: PROBABILITY.accepts(value) and value == 1)
_RULES = {"accuracy": LEVEL, "max_rare_lost": LEVEL | _ONE, "confidence": LEVEL}
_RARE = 1 / 3  # a class with less than this part of an even share is rare
_NO_LIMIT = "pass max_rare_lost=1 to promise only the accuracy"


def auto_label(
    model: Any,
    X: PoolLike | FilePath,
    y: Vector | None = None,
    *,
    accuracy: float = 0.95,
    max_rare_lost: float = 0.2,
    confidence: float = 0.9,
    groups: Vector | None = None,
    sample_weight: Vector | None = None,
) -> pd.Series:
    """Label as many rows as can be promised to have `accuracy`, and leave the rest to people.

    Rows are accepted from the surest down, as far as an exact binomial test on labelled rows puts
    their accuracy above the one asked for, and the loss of a rare class below `max_rare_lost`. The
    model's probabilities only order the rows, so they need not be calibrated.

    Parameters
    ----------
    model : fitted classifier
        Without y, one of this package's classifiers, whose held-out rows stand in for y. Then no
        row is accepted that is not `is_like_labeled`. With y, any classifier or an AutoGluon
        predictor.
    X : DataFrame, array, UnlabeledRows, or the path of a Parquet file or folder
    y : array of shape (n_samples,), or None
        Labels for a random sample of X that the model was not fitted on, and missing elsewhere.
        Unless X has an index of its own, it may be a Series of those alone, indexed by position.
    accuracy : float
        The share of the accepted labels that must be right: of all together, not of each class.
        Rows whose label is known do not count towards it.
    max_rare_lost : float
        The largest share of a rare class that may be given another label, or 1 for no limit. The
        rarer of two classes is rare. So is, among more, each with under a third of an even share.
    confidence : float
        The chance that each of the two promises is kept.
    groups : array aligned with y, or None
        If whole groups were sampled, such as all the rows of some people, each row's group.
    sample_weight : array aligned with y, or None
        If rows were sampled with unequal chances, one over each row's chance.

    Returns
    -------
    categorical Series with the index of X, as Parquet stores it too, or else by position
        The likeliest class where accepted, and missing elsewhere. It never contradicts a label
        in y. If nothing can be accepted, a warning says how many labels might do.

    Raises
    ------
    ValueError
        If even a perfect model would need more labels: for the defaults 45, and 11 or so of each
        rare class. Also if the labels, those of y or else of the fit, are clearly no fair sample
        of X, as after `rows_to_label`.

    See Also
    --------
    estimate_mean : Counts the classes, which counting these labels does not.

    Notes
    -----
    The thresholds are tested by Learn then Test, so the promise holds for any model, however its
    errors fall. docs/benchmarks.md shows how often.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, truth = make_classification(5300, n_clusters_per_class=1, random_state=1)
    >>> model = LogisticRegression().fit(X[5000:], truth[5000:])
    >>> y = pd.Series(truth[:300])  # the rows are in random order
    >>> accepted = auto_label(model, X[:5000], y).dropna()
    >>> len(accepted) > 2500, bool((accepted == truth[accepted.index]).mean() > 0.95)
    (True, True)
    """
    promise = {"accuracy": accuracy, "max_rare_lost": max_rare_lost, "confidence": confidence}
    check_parameters(auto_label, promise, _RULES)
    model = as_model(model)
    if model.classes is None:
        raise ValueError(
            f"auto_label needs a classifier, but got a {model.name}. For a quantity, use "
            "predict_interval."
        )
    source = open_source(X, model.columns)
    evidence = fair_sample(model, source, y, groups, sample_weight, "auto_label", only_like=True)
    cuts, known = Cuts.of(evidence.summary), evidence.known
    n_labels = sum(len(each.members.scores) for each in evidence.summary.by_class)
    if (n_worth := int(cuts.n_rows[-1] + 1e-6)) < (n_needed := fewest_labels(accuracy, confidence)):
        raise ValueError(
            f"accuracy={accuracy} with confidence={confidence} needs at least {n_needed} random "
            f"labels, even if the model is right about them all, but there are {n_labels}"
            f"{f', worth {n_worth} independent ones' * (n_worth < n_labels)}. Label more rows, or "
            "ask for less."
        )

    picks, scores, mean_outputs = _predict(model, source, only_like=y is None)
    promised = np.delete(scores, known.index)  # the promise is about the rows without a label
    promised = np.sort(promised[~np.isnan(promised)])
    n_accepted = len(promised) - promised.searchsorted(cuts.thresholds)
    allowed, risk = _allowed_error_rates(cuts, evidence, accuracy), 1 - confidence
    p_values = cuts.p_values(allowed, n_accepted)

    # Only the first cuts are high enough to spare every rare class.
    n_safe = len(cuts.thresholds)
    if max_rare_lost < 1 and len(promised):
        for number, share in _rare_classes(evidence, mean_outputs).items():
            n_new = round(share * (len(source) - len(known)))
            limit = _highest_to_refuse(model, evidence, number, n_new, max_rare_lost, confidence)
            n_safe = min(n_safe, int((cuts.thresholds.clip(0) > limit).sum()))
    last = cuts.last_to_pass(p_values[:n_safe], accuracy, risk)
    if np.isnan(scores).all():
        warn_the_caller(f"No row is accepted: none of them is_like_labeled. {REMEDY}")
    elif last is None and cuts.last_to_pass(p_values, accuracy, risk) is not None:
        warn_the_caller(
            f"No row is accepted: the model misses a rare class even where it is sure, so "
            f"max_rare_lost={max_rare_lost} leaves too few rows to promise accuracy={accuracy}. "
            f"Label more random rows, or {_NO_LIMIT}."
        )
    elif last is None:
        outlook = ERRS_TOO_OFTEN
        if growth := cuts.growth_needed(allowed, accuracy, risk):
            n_enough = growth * n_labels
            outlook = f"If it errs as it did on these, about {n_enough:,.0f} random ones would do"
        warn_the_caller(
            f"No row is accepted: {n_labels} labels cannot promise that the model has "
            f"accuracy={accuracy} with confidence={confidence}. {outlook}, or ask for less."
        )
    is_accepted = scores >= (np.inf if last is None else cuts.thresholds[last])
    picks[~is_accepted] = -1
    picks[known.index[picks[known.index] != known]] = -1
    return pd.Series(pd.Categorical.from_codes(picks, model.classes), source.index, name="label")


def _predict(
    model: AnyModel, source: Source, only_like: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's class, the score by which it is accepted, and the mean probabilities.

    The score says how sure the model is of that class. It is NaN if the row may not be accepted.
    """
    picks, scores, sums = np.empty(len(source), np.int32), np.empty(len(source)), []
    for positions, rows in source.blocks():
        answers, is_like = model.answer(rows)
        picks[positions] = answers.picks
        scores[positions] = np.where(is_like | (not only_like), answers.confidence, np.nan)
        sums.append(answers.outputs.sum(axis=0))
    return picks, scores, np.sum(sums, axis=0) / len(source)


def _rare_classes(evidence: Evidence, mean_outputs: np.ndarray) -> dict[int, float]:
    """Return the share of the table that each rare class has, by the class's position.

    Among many even classes, one would often seem rare in the labels alone. So their shares are
    corrected by how much more of each class the model sees in the table than in the sample.
    """
    shares = evidence.summary.truths.means[0].copy()
    for number, in_table in enumerate(mean_outputs):
        scores = evidence.summary.by_class[number]
        sides = scores.members, scores.others
        total = sum(side.weights.sum() for side in sides)
        shares[number] += in_table - sum(side.scores @ side.weights for side in sides) / total
    is_rare = shares < _RARE / len(shares)
    if len(mean_outputs) == 2:
        is_rare[shares[:2].argmin()] = True
    return {number: shares[number] for number in np.flatnonzero(is_rare).tolist()}


def _highest_to_refuse(
    model: AnyModel, evidence: Evidence, number: int, n_new: int, most: float, confidence: float
) -> float:
    """Return the score above which a class loses at most the share `most` of its `n_new` rows.

    A row is lost if it is accepted as another class. So this is a threshold for the class's recall,
    where a misclassified row ranks by minus its score, and any other row ranks first.
    """
    ranking, scores = Ranking.of(evidence, number), evidence.summary.by_class[number]
    if shortage := ranking.shortage(1 - most, 1 - confidence, n_new):
        raise ValueError(
            f"max_rare_lost={most} with confidence={confidence} {shortage}, or {_NO_LIMIT}. "
            "If the class is a typing slip, mend its labels and fit again."
        )
    members = SortedScores.fit(
        np.r_[-scores.wrong.scores, np.full(len(scores.right.scores), np.inf)],
        np.r_[scores.wrong.weights, scores.right.weights],
    )
    ranking = replace(ranking, members=members)
    threshold = ranking.threshold_for_recall(1 - most, 1 - confidence, n_new)
    if answers := paired_answers(model, evidence, f", or {_NO_LIMIT}"):
        theirs, own = (np.where(x.picks == number, np.inf, -x.confidence) for x in answers)
        paired = PairedScores(theirs, own, answers[0].means[:, number])
        threshold = paired.with_same_recall(threshold)
    return -threshold


def _allowed_error_rates(cuts: Cuts, evidence: Evidence, accuracy: float) -> np.ndarray:
    """Return the error rate that the sample may show at each cut.

    If the sample was predicted by the teachers, room is left for the student's further errors.
    """
    allowed, fidelity = np.full(len(cuts.thresholds), 1 - accuracy), evidence.fidelity
    if fidelity is None or fidelity.chances is None:
        return allowed
    theirs, own, own_is_right = fidelity.chances.T
    return allowed - lost_by_copying((theirs, theirs), (own, own_is_right), cuts.thresholds)
