"""Labelling the rows of which a model is sure enough."""

from typing import Any

import numpy as np
import pandas as pd

from ..support.parameters import LEVEL, check_parameters
from ..support.types import FilePath, Vector
from ..support.warning import warn_the_caller
from ..tables.source import Source, open_source
from ..tables.unlabeled import PoolLike
from .evidence import REMEDY, Evidence, fair_sample
from .models import AnyModel, as_model
from .thresholds import Cuts, fewest_labels, lost_by_copying


def auto_label(
    model: Any,
    X: PoolLike | FilePath,
    y: Vector | None = None,
    *,
    accuracy: float = 0.95,
    confidence: float = 0.9,
    groups: Vector | None = None,
    sample_weight: Vector | None = None,
) -> pd.Series:
    """Label as many rows as can be promised to have `accuracy`, and leave the rest to people.

    Rows are accepted from the surest down, as far as an exact binomial test on labelled rows puts
    their accuracy above the one asked for. The model's probabilities only order the rows, so they
    need not be calibrated.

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
    confidence : float
        The chance that they are.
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
        If even a perfect model would need more labels: 45 for the defaults. Also if the labels,
        those of y or else of the fit, are clearly no fair sample of X, as after `rows_to_label`.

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
    promise = {"accuracy": accuracy, "confidence": confidence}
    check_parameters(auto_label, promise, dict.fromkeys(promise, LEVEL))
    model = as_model(model)
    if model.classes is None:
        raise ValueError(
            f"auto_label needs a classifier, but got a {model.name}. For a quantity, use "
            "predict_interval."
        )
    source = open_source(X, model.columns)
    evidence = fair_sample(
        model, source, y, "auto_label", groups=groups, sample_weight=sample_weight, only_like=True
    )
    cuts, known = Cuts.of(evidence.summary), evidence.known
    n_labels = sum(len(each.members.scores) for each in evidence.summary.by_class)
    if (n_worth := int(cuts.n_rows[-1] + 1e-6)) < (n_needed := fewest_labels(accuracy, confidence)):
        raise ValueError(
            f"accuracy={accuracy} with confidence={confidence} needs at least {n_needed} random "
            f"labels, even if the model is right about them all, but there are {n_labels}"
            f"{f', worth {n_worth} independent ones' * (n_worth < n_labels)}. Label more rows, or "
            "ask for less."
        )

    picks, confidences = _predict(model, source, only_like=y is None)
    promised = np.delete(confidences, known.index)
    promised = np.sort(promised[~np.isnan(promised)])
    n_accepted = len(promised) - promised.searchsorted(cuts.thresholds)
    allowed, risk = _allowed_error_rates(cuts, evidence, accuracy), 1 - confidence
    last = cuts.last_to_pass(cuts.p_values(allowed, n_accepted), accuracy, risk)
    if np.isnan(confidences).all():
        warn_the_caller(f"No row is accepted: none of them is_like_labeled. {REMEDY}")
    elif last is None:
        outlook = "The model errs too often even where it is surest, so fit it on more labels"
        if growth := cuts.growth_needed(allowed, accuracy, risk):
            n_enough = growth * n_labels
            outlook = f"If it errs as it did on these, about {n_enough:,.0f} random ones would do"
        warn_the_caller(
            f"No row is accepted: {n_labels} labels cannot promise that the model has "
            f"accuracy={accuracy} with confidence={confidence}. {outlook}, or ask for less."
        )
    picks[~(confidences >= (np.inf if last is None else cuts.thresholds[last]))] = -1
    picks[known.index[picks[known.index] != known]] = -1
    return pd.Series(pd.Categorical.from_codes(picks, model.classes), source.index, name="label")


def _predict(model: AnyModel, source: Source, only_like: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's class, and the confidence in it, which is NaN if it may not be accepted."""
    picks, confidences = np.empty(len(source), np.int32), np.empty(len(source))
    for positions, rows in source.blocks():
        answers, is_like = model.answer(rows)
        picks[positions] = answers.picks
        confidences[positions] = np.where(is_like | (not only_like), answers.confidence, np.nan)
    return picks, confidences


def _allowed_error_rates(cuts: Cuts, evidence: Evidence, accuracy: float) -> np.ndarray:
    """Return the sample's allowed error rate at each cut, less what a student loses against it."""
    allowed, fidelity = np.full(len(cuts.thresholds), 1 - accuracy), evidence.fidelity
    if fidelity is None or fidelity.chances is None:
        return allowed
    return allowed - lost_by_copying(fidelity.chances, cuts.thresholds)
