"""The labels of a fit with their weights and groups, checked and cut to the rows that count."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from ..model.targets.labels import refuse_new_minus_one
from ..model.targets.target import Target
from ..support.types import Columns, TableLike, Vector
from ..tables.frames import Schema
from ..tables.labels import RowOrder, as_labels, drop_missing_labels, find_missing_labels
from ..tables.table import Table, read_table
from ..tables.unlabeled import PoolLike

_NEGLIGIBLE_WEIGHT = 1e-4  # as a share of the typical weight
# At most this many of the heaviest rows are clipped, and one for every so many rows. More heavy
# rows than that are no accident.
_MOST_CLIPPED_ROWS = 3
_ROWS_PER_CLIPPED_ROW = 20


@dataclass(frozen=True)
class Labels:
    """The labels of `Table.X` and then of `Table.X_val`.

    Attributes
    ----------
    target : Target
        The labels as class numbers or as quantities.
    weights : array of shape (n_labels,)
        They have a mean of 1, in X and in X_val alike.
    is_used : bool array
        For each row of X as it was passed, whether it is in `Table.X`.
    has_weight : bool array
        For each label that was passed, in y and then y_val, whether its row is used.
    """

    target: Target
    weights: np.ndarray
    is_used: np.ndarray
    has_weight: np.ndarray


class GivenLabels(NamedTuple):
    """The labels as the user wrote them, from which an estimator makes its kind of `Target`."""

    y: pd.Series  # of the rows that are trained on
    y_val: pd.Series | None
    all_labels: pd.Series  # y together with the labels of rows that weigh nothing
    weights: np.ndarray  # for y, and then for y_val


def read_labeled_table(
    estimator_name: str,
    read_target: Callable[[GivenLabels], Target],
    X: TableLike,
    y: Vector | None,
    X_unlabeled: PoolLike | None = None,
    *,
    sample_weight: Vector | None = None,
    groups: Vector | None = None,
    X_val: TableLike | None = None,
    y_val: Vector | None = None,
    sample_weight_val: Vector | None = None,
    schema: Schema | None = None,
    training_only_features: Columns | None = None,
) -> tuple[Table, Labels]:
    """Check the arguments of a predictor's `fit`, and return them as `learn` takes them.

    Rows without a label join the pool, and rows that weigh nothing are dropped. `schema` holds
    the columns of an encoder that is already fitted.
    """
    _refuse_several_targets(y, estimator_name)
    table = read_table(X, y, X_unlabeled, estimator_name, schema, groups, training_only_features)
    if (all_labels := table.y) is None:
        raise ValueError(f"{estimator_name} requires y to be passed, but the target y is None.")
    if not len(all_labels):
        raise ValueError(f"{estimator_name} needs labels, but all of y is missing.")
    order = RowOrder(X, len(table.is_labeled))
    weights = clip_weights(read_weights(sample_weight, order, table.is_labeled), all_labels)
    has_weight, is_used = weights > 0, table.is_labeled.copy()
    is_used[table.is_labeled] = has_weight
    frame_val, labels_val, weights_val = _read_validation(X_val, y_val, sample_weight_val, table)

    table = replace(table.with_rows(has_weight), X_val=frame_val)
    if table.training_only and frame_val is not None:
        table = replace(table, training_only=table.training_only.apart_from(frame_val))
    weights = np.r_[weights[has_weight], weights_val]
    target = read_target(GivenLabels(table.y, labels_val, all_labels, weights))
    if target.is_categorical and labels_val is not None:
        refuse_new_minus_one(labels_val, all_labels, "y_val")
    return table, Labels(
        target=target,
        weights=weights,
        is_used=is_used,
        has_weight=np.r_[has_weight, np.ones(len(weights_val), bool)],
    )


def read_weights(
    given: Any, rows: RowOrder, is_labeled: np.ndarray, name: str = "sample_weight"
) -> np.ndarray:
    """Return the labelled rows' weights, scaled so that the largest is 1.

    The weights of the other rows are ignored, and may be missing.
    """
    if given is None:
        return np.ones(is_labeled.sum())
    rows.check(given, name)
    weights = check_array(
        np.full(len(is_labeled), given) if np.isscalar(given) else given,
        ensure_2d=False,
        dtype=np.float64,
        ensure_all_finite=False,
        input_name=name,
    )
    if weights.shape != is_labeled.shape:
        raise ValueError(f"{name} has the shape {weights.shape}, but {is_labeled.shape} is needed.")
    weights = weights[is_labeled]
    if not (is_valid := np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"{name} must be finite and at least 0, but holds {weights[~is_valid][0]}."
        )
    if not weights.any():
        raise ValueError(f"{name} is zero for every labelled row.")
    return weights / weights.max()


def clip_weights(weights: np.ndarray, labels: pd.Series) -> np.ndarray:
    """Clip the few largest weights and zero the negligible ones. The rest get a mean of 1.

    A few huge weights would leave the other rows too light to learn from. A negligible row would
    still shape the folds, the bins and the range of the target.
    """
    ordered = np.sort(weights[weights > 0])
    n_clipped = min(len(ordered) // _ROWS_PER_CLIPPED_ROW, _MOST_CLIPPED_ROWS)
    weights = np.minimum(weights, ordered[: len(ordered) - n_clipped].sum())
    weights = weights / weights.max()
    counts = weights >= _NEGLIGIBLE_WEIGHT * np.average(weights, weights=weights)
    if labels[counts].nunique() > 1:
        weights = weights * counts
    return weights / weights[weights > 0].mean()


def _refuse_several_targets(y: Any, estimator_name: str) -> None:
    shape = np.asarray(y, object).shape if isinstance(y, list | tuple) else getattr(y, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        is_predictor = estimator_name.endswith(("Classifier", "Regressor"))
        inner = estimator_name if is_predictor else "PretrainedClassifier"
        raise ValueError(
            f"y should be a 1d array, but has the shape {shape}. To predict several targets, each "
            f"of which may have missing labels, use MultiTargetPredictor({inner}())."
        )
    if len(shape) == 2:
        column_or_1d(np.empty(shape), warn=True)  # gives scikit-learn's usual warning


def _read_validation(
    X: TableLike, y: Vector, weights: Any, table: Table
) -> tuple[pd.DataFrame | None, pd.Series | None, np.ndarray]:
    """Return the validation rows that have a label and a weight, with both."""
    if X is None and y is None and weights is None:
        return None, None, np.empty(0)
    if X is None or y is None:
        raise ValueError("X_val and y_val go together, but one of them is None.")
    frame = table.schema.align(X, "X_val", table.estimator_name)
    order = RowOrder(X, len(frame), "X_val")
    labels = as_labels(y, order, "y_val")
    is_missing = find_missing_labels(labels)
    if is_missing.all():
        raise ValueError("All of y_val is missing. Unlabelled rows belong in X_unlabeled.")
    labels = drop_missing_labels(labels, is_missing)
    weights = clip_weights(read_weights(weights, order, ~is_missing, "sample_weight_val"), labels)
    return frame[~is_missing][weights > 0], labels[weights > 0], weights[weights > 0]
