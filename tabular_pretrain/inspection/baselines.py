"""The simpler models that `compare_pretraining` scores beside ours."""

from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline

from ..learn.folds import random_folds
from ..learn.teachers.linear import best_penalty, fit_linear
from ..learn.teachers.trees import make_booster
from ..model.targets.classes import Classes
from ..pretrain.layers.inputs import InputEncoding
from ..support.deadline import Deadline
from ..support.types import Columns, TableLike, Vector
from ..tables.frames import Schema
from ..tables.front_end import fit_front_end
from ..tables.parsing import ParsedTables

# The names of the models in the result.
CONSTANT = "constant guess"
LINEAR = "linear model"
BOOSTING = "gradient boosting"


class PlainColumns(TransformerMixin, BaseEstimator):
    """A transformer to scaled numbers, reduced text and one-hot levels, without pretraining."""

    def __init__(
        self,
        categorical_features: Columns | None = None,
        text_features: Columns | str | None = "auto",
    ) -> None:
        self.categorical_features, self.text_features = categorical_features, text_features

    def fit(self, X: TableLike, y: Vector | None = None) -> Self:
        schema = Schema.of(X)
        frame = schema.align(X, "X", type(self).__name__)
        parsed = ParsedTables.of(frame, frame[:0], self.categorical_features, self.text_features)
        self.front_end_, rows = fit_front_end(parsed.labeled, parsed.readings, schema)
        self.inputs_ = InputEncoding(rows.values, self.front_end_.layout, "standard")
        return self

    def transform(self, X: TableLike) -> np.ndarray:
        rows = self.front_end_.encode(self.front_end_.schema.align(X, "X", type(self).__name__))
        return self.inputs_(torch.tensor(rows.values)).double().numpy()


class TunedLogisticRegression(ClassifierMixin, BaseEstimator):
    """A tuned logistic regression that, unlike scikit-learn's, takes a class of one row."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        X, target = np.asarray(X), Classes.numbered(codes)
        folds = random_folds(3, target, seed=0)
        C, _ = best_penalty(X, target, folds.splits, folds.weights, Deadline(None))
        self.model_ = fit_linear(X, target, folds.weights, C)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        return self.model_.predict_proba(np.asarray(X))

    def predict(self, X: TableLike) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def make_baselines(
    has_classes: bool, n_rows: int, ours: BaseEstimator, seed: int
) -> dict[str, Any]:
    """Return the simpler models by name. They read the columns as `ours` does."""
    linear = TunedLogisticRegression() if has_classes else RidgeCV(np.logspace(-3, 4, 15))
    columns = PlainColumns(ours.categorical_features, ours.text_features)
    return {
        CONSTANT: DummyClassifier() if has_classes else DummyRegressor(),
        LINEAR: make_pipeline(columns, linear),
        BOOSTING: make_pipeline(columns, make_booster(n_rows, has_classes, seed)),
    }
