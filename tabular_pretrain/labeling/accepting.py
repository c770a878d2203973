"""Labelling the rows of which a model is sure enough."""

from typing import Any

import numpy as np
import pandas as pd

from ..model.targets.statistics import effective_rows
from ..support.parameters import LEVEL, check_parameters
from ..support.types import FilePath, Vector
from ..support.warning import warn_the_caller
from ..tables.source import Source, open_source
from ..tables.unlabeled import PoolLike
from .evidence import Evidence, gather
from .fairness import REMEDY
from .models import Model, as_model
from .thresholds import Cuts, fewest_labels, lost_by_copying


def auto_label(
    model: Any,
    X: PoolLike | FilePath,
    y: Vector | None = None,
    *,
    accuracy: float = 0.95,
    confidence: float = 0.9,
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
    The confidence relies on errors growing commoner as the model grows less sure. If the labels
    show no such trend, all rows are accepted or none. Where the accuracy of the surest rows lies
    flat within a point below `accuracy`, the promise fails more often than stated, by that point.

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
    scan = open_source(X, model.columns)
    evidence = gather(model, scan, y, "auto_label", only_like=True)
    cuts, known = _cuts(evidence), evidence.known
    if cuts.n_rows[-1] + 1e-6 < (n_needed := fewest_labels(accuracy, confidence)):
        n_labels, n_worth = len(evidence.sample), int(cuts.n_rows[-1] + 1e-6)
        raise ValueError(
            f"accuracy={accuracy} with confidence={confidence} needs at least {n_needed} random "
            f"labels, even if the model is right about them all, but there are {n_labels}"
            f"{f', worth {n_worth} independent ones' * (n_worth < n_labels)}. Label more rows, or "
            "ask for less."
        )
    picks, sureness = _predictions(model, scan, only_like=y is None)
    unknown = np.delete(sureness, known.index)
    threshold = _threshold(cuts, evidence, unknown[~np.isnan(unknown)], accuracy, confidence)
    if np.isnan(sureness).all():
        warn_the_caller(f"No row is accepted: all lie beyond the labels' reach. {REMEDY}")
    picks[~(sureness >= threshold)] = -1
    picks[known.index[picks[known.index] != known]] = -1
    return pd.Series(pd.Categorical.from_codes(picks, model.classes), scan.index, name="label")


def _cuts(evidence: Evidence) -> Cuts:
    sample, predicted = evidence.sample, evidence.predicted
    is_wrong = sample.truths[np.arange(len(sample)), predicted.picks] == 0
    worth = sample.n_effective(is_wrong[:, None] * 1.0) / effective_rows(sample.weights)
    return Cuts.of(predicted.sureness, is_wrong, sample.weights, worth)


def _predictions(model: Model, scan: Source, only_like: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class, and its sureness, which is NaN for a row that may not be accepted."""
    picks, sureness = np.empty(len(scan), np.int32), np.empty(len(scan))
    for positions, rows in scan.blocks():
        predicted = model(rows)
        picks[positions] = predicted.picks
        sureness[positions] = np.where(
            predicted.is_like | (not only_like), predicted.sureness, np.nan
        )
    return picks, sureness


def _threshold(
    cuts: Cuts, evidence: Evidence, sureness: np.ndarray, accuracy: float, confidence: float
) -> float:
    """The lowest that passes. `sureness` is of the rows to which the promise is to apply."""
    allowed = np.full(len(cuts.thresholds), 1 - accuracy)
    if (fidelity := evidence.record and evidence.record.fidelity) and fidelity.chances is not None:
        allowed -= lost_by_copying(fidelity.chances, cuts.thresholds)
    sureness.sort()
    n_accepted = len(sureness) - sureness.searchsorted(cuts.thresholds)
    is_enough = cuts.n_rows + 1e-6 >= fewest_labels(accuracy, confidence)
    if (passes := is_enough & (cuts.chances(allowed, n_accepted) >= confidence)).any():
        return cuts.thresholds[passes][-1]
    n_labels, growth = len(evidence.sample), cuts.growth_needed(allowed, confidence)
    outlook = (
        f"If the model errs as it did on these, about {growth * n_labels:,.0f} random ones would do"
        if growth
        else "The model errs too often even where it is surest, so fit it on more labels"
    )
    warn_the_caller(
        f"No row is accepted: {n_labels} labels cannot promise accuracy={accuracy} with "
        f"confidence={confidence}. {outlook}, or ask for less."
    )
    return np.inf
