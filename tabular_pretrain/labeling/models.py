"""One way to ask for predictions: of our predictors, of scikit-learn's and of AutoGluon's."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..estimators.predictor import Predictor
from ..model.targets.classes import Classes, one_hot
from ..model.targets.labels import as_quantities, check_class_names, class_positions
from ..model.targets.target import Target
from ..tables.hashing import cell_hashes
from ..tables.labels import class_codes


class Predicted(NamedTuple):
    """An entry for each row. For a quantity, `picks` and `sureness` are 0."""

    means: np.ndarray  # (n, width): class shares, or the quantity
    picks: np.ndarray  # the position of the predicted class
    sureness: np.ndarray  # the higher, the likelier that class is right
    is_like: np.ndarray  # the labelled rows

    @classmethod
    def of(cls, predictions: np.ndarray, target: Target, is_like: np.ndarray) -> "Predicted":
        means, zeros = target.expected(predictions), np.zeros(len(predictions), int)
        if not isinstance(target, Classes):
            return cls(means, zeros, zeros, is_like)
        return cls(means, predictions.argmax(axis=1), target.confidence(predictions), is_like)

    @classmethod
    def stacked(cls, blocks: Iterable["Predicted"]) -> "Predicted":
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))

    def take(self, rows: np.ndarray) -> "Predicted":
        return Predicted(*(each[rows] for each in self))


class Model:
    """Any fitted estimator. AutoGluon's predictor is known by its attributes."""

    def __init__(self, estimator: Any) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "predict"):
            raise TypeError(f"model must be a fitted classifier or regressor. Got {estimator!r}.")
        if isinstance(estimator, BaseEstimator):
            check_is_fitted(estimator)
        self.estimator, self.name = estimator, type(estimator).__name__
        classes = getattr(estimator, "classes_", None)
        if hasattr(estimator, "problem_type"):
            classes = estimator.class_labels
        if classes is not None and not all(map(np.isscalar, classes)):
            raise ValueError(f"This {self.name} predicts several targets, but only one is allowed.")
        self.classes = None if classes is None else pd.Index(list(classes))
        names = getattr(estimator, "feature_names_in_", None)
        self.columns = None if names is None else list(names)

    def __call__(self, rows: Any) -> Predicted:
        estimator, names = self.estimator, self.columns
        if isinstance(rows, pd.DataFrame):
            rows = rows.reset_index(drop=True)
            # So that X may have further columns to count by.
            rows = rows[names] if names and set(names) <= set(rows.columns) else rows
        if self.classes is None:
            means = np.asarray(estimator.predict(rows), np.float64)
            means = means.reshape(len(means), -1)
            picks = sureness = np.zeros(len(means), int)
        elif getattr(estimator, "can_predict_proba", hasattr(estimator, "predict_proba")):
            means = np.asarray(estimator.predict_proba(rows), np.float64)
            picks, sureness = means.argmax(axis=1), means.max(axis=1)
        else:
            picks = self.classes.get_indexer(np.ravel(estimator.predict(rows)))
            means, sureness = one_hot(picks, len(self.classes)), _margins(estimator, rows, picks)
        if means.shape[1] != (1 if self.classes is None else len(self.classes)):
            raise ValueError(f"This {self.name} predicts several targets, but only one is allowed.")
        if not np.isfinite(means).all():
            raise ValueError(f"This {self.name} predicts NaN or infinity for some rows of X.")
        return Predicted(means, picks, sureness, np.ones(len(means), bool))

    def read(self, labels: pd.Series, estimator_name: str) -> tuple[np.ndarray, pd.Index | None]:
        """Floats; or positions among the classes, after which come any that the model lacks."""
        if self.classes is None:
            return as_quantities(labels, "y", estimator_name), None
        names, codes = class_codes(labels)
        known = {name: position for position, name in enumerate(self.classes)}
        # A CSV file turns the class "1" into a number, and beside a word the class 1 into text.
        keys = cell_hashes(self.classes.to_series()).tolist()
        by_key = {key: position for position, key in enumerate(keys) if keys.count(key) == 1}
        pairs = zip(names.tolist(), cell_hashes(pd.Series(names)).tolist(), strict=True)
        places = np.array([known.get(name, by_key.get(key, -1)) for name, key in pairs])
        if not len(new := names[places < 0]):
            return places[codes], self.classes
        class_positions(new, self.classes.to_numpy())  # refuses labels of another type
        if (places[codes] < 0).mean() > 0.5:
            raise ValueError(
                f"Most of y is {new[:5].tolist()}, but the model's classes are "
                f"{self.classes[:10].tolist()}. Mark a row without a label by None or NaN."
            )
        places[places < 0] = len(self.classes) + np.arange(len(new))
        classes = pd.Index([*self.classes, *new.tolist()])
        check_class_names(classes.to_numpy(), np.r_[places[codes], : len(classes)])
        return places[codes], classes


class OwnModel(Model):
    estimator: Predictor

    def __init__(self, estimator: Predictor) -> None:
        super().__init__(estimator)
        self.schema, self.target = estimator._front_end.schema, estimator._fitted.target
        self.columns = list(self.schema.names) if self.schema.is_named else None

    def aligned(self, rows: Any) -> pd.DataFrame:
        unused = self.estimator._front_end.unused_columns
        return self.schema.align(rows, "X", self.name, unused)

    def __call__(self, rows: Any) -> Predicted:
        # A Parquet file has names, even if the fit had none.
        batch = self.estimator._read(rows if self.schema.is_named else self.aligned(rows))
        model = self.estimator._fitted
        found, is_like = model.predict(batch), np.ones(len(batch), bool)
        if hasattr(model.coverage, "max_widening"):
            is_like = model.is_like_labeled(found)
        return Predicted.of(found.values, self.target, is_like)


def as_model(estimator: Any) -> Model:
    return OwnModel(estimator) if isinstance(estimator, Predictor) else Model(estimator)


def _margins(estimator: Any, rows: Any, picks: np.ndarray) -> np.ndarray:
    if not hasattr(estimator, "decision_function"):
        return np.zeros(len(picks))
    scores = estimator.decision_function(rows)
    return np.abs(scores) if scores.ndim == 1 else np.diff(np.sort(scores)[:, -2:])[:, 0]
