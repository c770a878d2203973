"""The labels that are most likely to be wrong."""

import numpy as np
import pandas as pd
from scipy import stats

from ..estimators.predictor import Predictor
from ..learn.ensemble import fit_teachers
from ..learn.folds import random_folds
from ..learn.training_set import FeatureRows, TrainingSet
from ..model.targets.classes import Classes
from ..model.targets.quantity import Quantity
from ..model.targets.target import Target
from ..support.parameters import COUNT, check_parameters
from ..support.types import FilePath, Vector
from ..tables.hashing import row_hashes
from ..tables.source import Source, open_source
from ..tables.unlabeled import PoolLike
from .aims import QUICK_TEACHERS
from .evidence import kept_rows, rows_with_these_labels, widened
from .models import OwnModel
from .positions import known_labels

_N_FOLDS, _FEWEST_TO_FOLD = 5, 10  # as in a fit; rows
_TAILS = 3  # degrees of freedom of a usual miss


def labels_to_review(
    model: Predictor, X: PoolLike | FilePath, y: Vector, *, n_rows: int
) -> pd.DataFrame:
    """Find the labels that are most likely to be wrong, and suggest another for each.

    No label is judged by a model that has learned it. The rows of the fit are known by their
    cells, in any order and whatever label they have now, and get their held-out predictions.
    Other rows get the model's own.

    Parameters
    ----------
    model : fitted PretrainedClassifier, PretrainedRegressor or ContrastiveMixupClassifier
    X : DataFrame, array, UnlabeledRows, or the path of a Parquet file or folder
    y : array of shape (n_samples,)
        Rows whose label is missing are passed over. Unless X has an index of its own, it may be a
        Series of the known labels alone, indexed by position.
    n_rows : int
        How many to return, at most.

    Returns
    -------
    DataFrame indexed by position in X, the most doubtful first
        "given" is the label. "suggested" is the likeliest other class, or the predicted quantity.
        "doubt", from 0 to 1, is the chance that the model gives the other classes, or the share of
        ordinary rows that it would miss by less.

    See Also
    --------
    rows_to_label : Chooses the rows to label next.

    Notes
    -----
    Hard rows are doubted as wrong labels are, so check each one, and do not copy the suggestions.
    Rows that the fit learned but never held out, as happens above 1,250 labels or with `X_val`,
    are cross-validated here, which takes some seconds.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from tabular_pretrain import PretrainedClassifier
    >>> X, y = make_blobs(60, centers=[[0, 0], [9, 9]], random_state=0)
    >>> y[7] = 1 - y[7]
    >>> model = PretrainedClassifier(teachers=["linear"], random_state=0).fit(X, y)
    >>> labels_to_review(model, X, y, n_rows=1).index.tolist()
    [7]
    """
    check_parameters(labels_to_review, {"n_rows": n_rows}, {"n_rows": COUNT})
    if not isinstance(model, Predictor):
        raise TypeError(
            "model must be a PretrainedClassifier, a PretrainedRegressor or a "
            f"ContrastiveMixupClassifier, which keep held-out predictions. Got {model!r} instead."
        )
    own = OwnModel(model)
    scan = open_source(X, own.columns)
    labels = known_labels(y, scan)
    if not len(labels):
        raise ValueError("labels_to_review needs labels, but all of y is missing.")
    values, classes = own.read(labels, "labels_to_review")
    chances, others = _unbiased_opinions(own, scan, labels.index.to_numpy(), values, classes)
    if isinstance(own.target, Quantity):
        given, suggested, oddness = values, others, _sizes_of_misses(own, values, others)
        doubts = 1 - 2 * stats.t.sf(oddness, _TAILS)
    else:
        assert classes is not None
        given, suggested = classes[values], classes[others.astype(int)]
        oddness, doubts = -chances, 1 - chances
    first = np.argsort(-oddness, kind="stable")[:n_rows]
    found = {"given": given[first], "suggested": suggested[first], "doubt": doubts[first]}
    return pd.DataFrame(found, labels.index[first].rename("position"))


def _opinions(means: np.ndarray, values: np.ndarray, classes: pd.Index | None) -> np.ndarray:
    """(2, n): the chance of each label and the likeliest other class; or 0 and the quantity."""
    if classes is None:
        return np.array([np.zeros(len(means)), means[:, 0]])
    means, is_given = widened(means, classes), values[:, None] == np.arange(len(classes))
    return np.array([means[is_given], np.where(is_given, -1, means).argmax(axis=1)])


def _unbiased_opinions(
    model: OwnModel,
    scan: Source,
    positions: np.ndarray,
    values: np.ndarray,
    classes: pd.Index | None,
) -> np.ndarray:
    if (kept := kept_rows(model)) is None:
        raise ValueError(
            f"This {model.name} was saved before fits kept their held-out labels. Fit it again."
        )
    record, labels, traces = kept
    fitted = pd.DataFrame({"key": traces.hashes, "value": labels.labels})[labels.weights > 0]
    opinions, twins = np.empty((2, len(positions))), np.empty(len(positions), int)
    for places, rows in scan.blocks(positions):
        at = positions.searchsorted(places)
        twins[at] = _twins(fitted, row_hashes(model.aligned(rows)[traces.columns]), values[at])
        opinions[:, at] = _opinions(model(rows).means, values[at], classes)
    if (in_order := rows_with_these_labels(model, values)) is not None:
        twins = np.where(twins < 0, in_order, twins)
    is_held_out = np.isin(twins, record.held_out)
    means = model.target.expected(record.predictions[twins[is_held_out]])
    opinions[:, is_held_out] = _opinions(means, values[is_held_out], classes)
    if (is_learned := twins >= 0).sum() > is_held_out.sum():
        at = np.flatnonzero(is_learned)
        frame = pd.concat([model.aligned(rows) for _, rows in scan.blocks(positions[at])])
        means = _cross_validated(model, frame, values[at], labels.groups[twins[at]], classes)
        is_left = ~is_held_out[at]
        opinions[:, at[is_left]] = _opinions(means[is_left], values[at[is_left]], classes)
    return opinions


def _twins(fitted: pd.DataFrame, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, one of the fit with its cells, and if possible with its label too; or -1."""
    rows, twins = pd.DataFrame({"key": keys, "value": values}), np.full(len(keys), -1)
    for columns in (["key"], ["key", "value"]):
        distinct = fitted.drop_duplicates(columns)[columns].reset_index(names="row")
        found = rows.merge(distinct, how="left", on=columns)["row"]
        twins = np.where(found.isna(), twins, found.fillna(-1)).astype(int)
    return twins


def _cross_validated(
    model: OwnModel,
    frame: pd.DataFrame,
    values: np.ndarray,
    groups: np.ndarray,
    classes: pd.Index | None,
) -> np.ndarray:
    """The means of quick teachers on the model's encoder."""
    if len(np.unique(groups)) < _FEWEST_TO_FOLD or not np.ptp(values):
        raise ValueError(
            "The fit learned some of these rows without holding them out, and they are too few to "
            "cross-validate. Pass all the rows of the fit, or fit again with cv=5."
        )
    target: Target = Quantity.of(values) if classes is None else Classes(values, classes.to_numpy())
    read, fitted = model.estimator._read(frame), model.estimator._fitted
    read = read if fitted.imputer is None else fitted.imputer.impute(read)
    rows = FeatureRows.from_rows(read, fitted.encoder.for_a_linear_model(read.values))
    has_groups = len(np.unique(groups)) < len(groups)
    folds = random_folds(_N_FOLDS, target, 0, groups if has_groups else None)
    data = TrainingSet(rows.precomputed(), rows[:0], target, folds, seed=0)
    ensemble = fit_teachers(data, QUICK_TEACHERS)
    # A class that its fold lacks was not predicted, and has no chance.
    means = np.zeros((len(values), target.width))
    means[folds.held_out] = target.expected(
        ensemble.target.predictions(ensemble.cross_fitted_scores())
    )
    return means


def _sizes_of_misses(model: OwnModel, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """On the scale on which the model learned, in units that give ordinary rows Student's t."""
    assert isinstance(model.target, Quantity)
    scale, sample = model.target.scale, model.estimator._fitted.evaluation.sample(model.target)
    misses = (scale.forward(values) - scale.forward(predicted))[:, 0].astype(np.float64)
    usual = (scale.forward(sample.truths[:, 0]) - scale.forward(sample.predicted[:, 0]))[:, 0]
    spread = np.median(np.abs(usual)) or np.abs(usual).mean() or 1.0
    return np.abs(misses) / spread * stats.t.isf(0.25, _TAILS)
