"""The arguments of a predictor's `fit`, checked and cut down to the rows that count."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from ..support.types import TableLike, Vector
from ..tables.frames import Schema
from ..tables.labels import RowOrder, as_labels, drop_missing_labels, find_missing_labels
from ..tables.table import Table
from ..tables.unlabeled import PoolLike
from .splits import as_groups
from .weights import clip_weights, read_weights


@dataclass(frozen=True)
class LabeledInput:
    train: Table  # without the rows that weigh nothing
    y: pd.Series  # the labels of `train`
    X_val: pd.DataFrame | None
    y_val: pd.Series | None
    all_labels: pd.Series  # of X, whatever their weight
    weights: np.ndarray  # for the rows of `train.X`, then those of `X_val`
    groups: np.ndarray | None  # for the rows of `train.X`
    is_used: np.ndarray  # for each row of X as given, whether it is in `train.X`

    @property
    def has_weight(self) -> np.ndarray:
        """For each row with a label, in X and then in `X_val`, whether it has a weight."""
        of_val = np.ones(len(self.weights) - len(self.y), bool)
        return np.r_[self.is_used[self.train.is_labeled], of_val]

    @classmethod
    def read(
        cls,
        training: tuple[Any, Any, Any],
        validation: tuple[Any, Any, Any],
        X_unlabeled: PoolLike | None,
        groups: Vector | None,
        estimator_name: str,
        schema: Schema | None = None,
    ) -> Self:
        """`training` and `validation` are each rows, labels and weights."""
        X, y, sample_weight = training
        _check_one_target(y, estimator_name)
        given = Table.read(X, y, X_unlabeled, estimator_name, schema)
        if given.y is None:
            raise ValueError(f"{estimator_name} requires y to be passed, but the target y is None.")
        if not len(given.y):
            raise ValueError(f"{estimator_name} needs labels, but all of y is missing.")
        order = RowOrder(X, len(given.is_labeled))
        weights = clip_weights(read_weights(sample_weight, order, given.is_labeled), given.y)
        counts, is_used = weights > 0, given.is_labeled.copy()
        is_used[given.is_labeled] = counts
        train = replace(given, X=given.X[counts], y=given.y[counts])
        groups = as_groups(groups, order)
        X_val, y_val, weights_val = _read_validation(*validation, given.schema, estimator_name)
        return cls(
            train,
            given.y[counts],
            X_val,
            y_val,
            given.y,
            np.r_[weights[counts], weights_val],
            None if groups is None else groups[is_used],
            is_used,
        )


def _check_one_target(y: Any, estimator_name: str) -> None:
    shape = np.asarray(y, object).shape if isinstance(y, list) else getattr(y, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        raise ValueError(
            f"y should be a 1d array, but has the shape {shape}. For a model of each column, wrap "
            f"{estimator_name} in scikit-learn's MultiOutputClassifier or MultiOutputRegressor, and call "
            "fit(X, y, X_unlabeled=UnlabeledRows(pool))."
        )
    if len(shape) == 2:
        column_or_1d(np.empty(shape), warn=True)  # scikit-learn's warning


def _read_validation(
    X: TableLike, y: Vector, weights: Any, schema: Schema, estimator_name: str
) -> tuple[pd.DataFrame | None, pd.Series | None, np.ndarray]:
    if X is None and y is None and weights is None:
        return None, None, np.empty(0)
    if X is None or y is None:
        raise ValueError("X_val and y_val go together, but one of them is None.")
    frame = schema.align(X, "X_val", estimator_name)
    order = RowOrder(X, len(frame), "X_val")
    labels = as_labels(y, order, "y_val")
    gaps = find_missing_labels(labels)
    if gaps.all():
        raise ValueError("All of y_val is missing. Unlabelled rows belong in X_unlabeled.")
    labels = drop_missing_labels(labels, gaps)
    weights = clip_weights(read_weights(weights, order, ~gaps, "sample_weight_val"), labels)
    return frame[~gaps][weights > 0], labels[weights > 0], weights[weights > 0]
