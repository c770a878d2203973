"""The labels that are most likely to be wrong."""

from typing import cast

import numpy as np
import pandas as pd
from scipy import stats

from ..estimators.predictor import Predictor
from ..learn.ensemble import fit_teachers
from ..learn.folds import random_folds
from ..learn.teachers import suitable_teachers
from ..learn.training_set import FeatureRows, TrainingSet
from ..model.evaluation import LabeledRecord
from ..model.targets.classes import Classes
from ..model.targets.quantity import Quantity
from ..model.targets.target import Target
from ..pretrain.nets.contrastive_mixup import ContrastiveMixupNet
from ..support.parameters import COUNT, check_parameters
from ..support.types import FilePath, Vector
from ..tables.copies import find_copies
from ..tables.rows import Rows
from ..tables.seen_rows import SeenRows
from ..tables.source import open_source
from ..tables.unlabeled import PoolLike
from .aims import QUICK_TEACHERS
from .models import OwnModel, widened
from .positions import known_labels

_N_FOLDS = 5  # as in a fit
_FEWEST_TO_FOLD = 10  # rows, or groups of them
_TAILS = 3  # the degrees of freedom of an ordinary row's residual, which allow for outliers


def labels_to_review(
    model: Predictor, X: PoolLike | FilePath, y: Vector, *, n_rows: int
) -> pd.DataFrame:
    """Find the labels that are most likely to be wrong, and suggest another for each.

    No label is judged by a model that has learned it. The rows of the fit are known by their
    cells, in any order and whatever label they have now, and get their held-out predictions.
    Other rows get the model's own. A loaded model does not know its rows, so all the labels are
    then cross-validated here.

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
    source = open_source(X, own.columns)
    labels = known_labels(y, source)
    if not len(labels):
        raise ValueError("labels_to_review needs labels, but all of y is missing.")
    values, classes = own.read(labels, "labels_to_review")
    rows = own.encode([block for _, block in source.blocks(labels.index.to_numpy())])
    means = _out_of_sample_means(own, rows, values, classes)
    if classes is None:
        given, suggested, oddness = values, means[:, 0], _standardized(own, values, means[:, 0])
        doubts = 1 - 2 * stats.t.sf(oddness, _TAILS)
    else:
        is_given = values[:, None] == np.arange(len(classes))
        given, suggested = classes[values], classes[np.where(is_given, -1, means).argmax(axis=1)]
        oddness, doubts = -means[is_given], 1 - means[is_given]
    first = np.argsort(-oddness, kind="stable")[:n_rows]
    found = {"given": given[first], "suggested": suggested[first], "doubt": doubts[first]}
    return pd.DataFrame(found, labels.index[first].rename("position"))


def _out_of_sample_means(
    model: OwnModel, rows: Rows, values: np.ndarray, classes: pd.Index | None
) -> np.ndarray:
    """Return each row's expected label, (n, width), by a model that has not learned that row."""
    if (record := model.record) is None:
        copies = find_copies(rows.frame, rows.frame[:0])
        groups = np.arange(len(rows)) if copies is None else copies
        return _cross_validated(model, rows, values, groups, classes)
    target, twins = model.fitted.target, _twins(model, rows.frame, values)
    is_learned, is_held_out = twins >= 0, np.isin(twins, record.held_out)
    predictions = model.fitted.predict(rows).values
    predictions[is_held_out] = record.predictions[twins[is_held_out]]
    means = widened(target.expected(predictions), classes)
    if (is_left := is_learned & ~is_held_out).any():
        groups = record.groups[twins[is_learned]]
        of_learned = _cross_validated(model, rows[is_learned], values[is_learned], groups, classes)
        means[is_left] = of_learned[is_left[is_learned]]
    return means


def _twins(model: OwnModel, frame: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """Return the position of each row's twin in the fit's record, or -1 if it has none.

    A twin has the same cells. Among several, one that has the same label is preferred.
    """
    seen, record = cast(SeenRows, model.seen), cast(LabeledRecord, model.record)
    fitted = pd.DataFrame({"key": seen.hashes, "value": record.labels[record.used]}, record.used)
    rows = pd.DataFrame({"key": seen.hashes_of(frame), "value": values})
    twins = record.used[: len(rows)] if seen.are_all_in_order(frame) else np.full(len(rows), -1)
    for columns in (["key"], ["key", "value"]):
        distinct = fitted.drop_duplicates(columns)[columns].reset_index(names="row")
        found = rows.merge(distinct, how="left", on=columns)["row"]
        twins = np.where(found.isna(), twins, found.fillna(-1)).astype(int)
    return twins


def _cross_validated(
    model: OwnModel, rows: Rows, values: np.ndarray, groups: np.ndarray, classes: pd.Index | None
) -> np.ndarray:
    """Return the out-of-fold expected labels of quick teachers, on the model's encoder."""
    n_groups = len(np.unique(groups))
    if n_groups < _FEWEST_TO_FOLD or not np.ptp(values):
        raise ValueError(
            "The model may have learned some of these rows, and they are too few to "
            f"cross-validate: that needs {_FEWEST_TO_FOLD} labels, of which some differ. Pass all "
            "the labelled rows."
        )
    target: Target = Quantity.of(values) if classes is None else Classes(values, classes.to_numpy())
    imputer, encoder, teachers = model.fitted.imputer, model.fitted.encoder, QUICK_TEACHERS
    if isinstance(encoder.net, ContrastiveMixupNet):  # its features have learned the labels
        teachers = [name for name in teachers if name != "linear"]
    rows = rows if imputer is None else imputer.impute(rows)
    features = FeatureRows.from_rows(rows, encoder.for_a_linear_model(rows.values))
    folds = random_folds(_N_FOLDS, target, 0, groups if n_groups < len(groups) else None)
    data = TrainingSet(features.precomputed(), features[:0], target, folds, seed=0)
    ensemble = fit_teachers(data, suitable_teachers(teachers, data))
    predictions = ensemble.target.predictions(ensemble.cross_fitted_scores())
    # A row whose class no other fold has is never held out, and keeps a probability of 0.
    means = np.zeros((len(values), target.width))
    means[folds.held_out] = target.expected(predictions)
    return means


def _standardized(model: OwnModel, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return the residuals' sizes on the model's scale, in units of Student's t."""
    target = model.fitted.target
    assert isinstance(target, Quantity)

    def sizes(truths: np.ndarray, means: np.ndarray) -> np.ndarray:
        residuals = target.scale.forward(truths) - target.scale.forward(means)
        return np.abs(residuals[:, 0].astype(np.float64))

    usual = found = sizes(values, predicted)
    if model.record is not None and len(sample := model.record.sample(target)):
        usual = sizes(sample.truths[:, 0], sample.answers.means[:, 0])
    return found / (np.median(usual) or usual.mean() or 1.0) * stats.t.isf(0.25, _TAILS)
