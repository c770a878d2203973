"""The teacher that wraps a scikit-learn estimator which the user has listed in `teachers`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from ...model.targets.classes import Classes
from ...model.targets.quantity import Quantity
from ...support.cloning import clone_or_copy
from ...support.warning import warn_the_caller
from ...tables.frames import made_unique
from ..training_set import FeatureRows, TrainingSet
from .teacher import ScoreFunction, Teacher

_N_ROWS_TO_PROBE = 200  # of the pool, to find out early whether the estimator can read it
# The highest decision must be the predicted class in this share of rows. It is below 1, since a
# classifier that counts votes may break a tie otherwise.
_LEAST_AGREEMENT = 0.8
_FLOOR = 0.002  # of the probabilities, so that one teacher cannot rule a class out
# This matches the errors by which libraries refuse text, dates or missing values. Such a refusal is
# expected, so it draws no warning.
_WANTS_NUMBERS = re.compile(r"convert|NaN|infinity|dtype|float\(\) argument", re.IGNORECASE)


def is_estimator(value: Any) -> bool:
    """Return whether the value is an instance with the methods of a scikit-learn predictor."""
    methods = ("fit", "predict", "get_params")
    return not isinstance(value, type) and all(hasattr(value, name) for name in methods)


def names_of(teachers: list[Any]) -> list[str]:
    """Return a unique name for each teacher: that of its class, or of a Pipeline's last step."""
    finals = [each.steps[-1][1] if hasattr(each, "steps") else each for each in teachers]
    return made_unique([each if isinstance(each, str) else type(each).__name__ for each in finals])


def check_kinds(teachers: list[Any], has_classes: bool) -> None:
    """Raise if an estimator is frozen, or does not predict this kind of target."""
    for name, each in zip(names_of(teachers), teachers, strict=True):
        if isinstance(each, FrozenEstimator):
            raise ValueError(f"The teacher {name} is frozen, but each fold must fit its own copy.")
        scores_classes = hasattr(each, "predict_proba") or hasattr(each, "decision_function")
        if not isinstance(each, str) and scores_classes != has_classes:
            wanted = "a classifier with predict_proba or decision_function"
            raise ValueError(
                f"The teacher {name} must be {wanted if has_classes else 'a regressor'}."
            )


def warn_of_ignored_weights(data: TrainingSet, name: str) -> None:
    """Warn that a teacher takes no weights, unless they are all equal."""
    if np.ptp(data.weights):
        warn_the_caller(
            f"The teacher {name} takes no sample_weight, so only its share in the blend follows "
            "the weights."
        )


class OwnTeacher(Teacher):
    """A user's estimator, which gets the table as it was given.

    If it fails on that, it gets scaled numbers and one-hot levels instead.
    """

    has_jumps = True  # it is most often a booster
    manages_threads = True
    is_required = True
    reads_frame = True  # until the estimator has failed on the frame

    def __init__(self, data: TrainingSet, estimator: Any, name: str) -> None:
        super().__init__(data)
        self.estimator, self.name = estimator, name

    def fit(self) -> np.ndarray:
        if not _keyword_for_weights(self.estimator):
            warn_of_ignored_weights(self.data, self.name)
        scores = self._fit_on_frame_or_numbers()
        shift, model = 0.0, self.model
        if not self.target.is_categorical and len(scores):
            # The estimator predicts a mean in the user's unit. On a logarithmic scale that lies
            # above the mean of the labels, so the difference is taken off.
            held_out = self.data.folds.held_out
            residuals = self.target.soft_labels[held_out] - scores
            shift = float(np.average(residuals[:, 0], weights=self.data.weights[held_out]))

        def predict(rows: FeatureRows) -> np.ndarray:
            try:
                return model(rows) + shift
            except Exception as error:
                raise ValueError(
                    f"The teacher {self.name} failed on rows of the pool "
                    f"({summarize_error(error)})."
                ) from error

        self.model = predict
        return scores + shift

    def _fit_on_frame_or_numbers(self) -> np.ndarray:
        """Fit on the frame, or else on encoded columns. Return the out-of-fold raw scores."""
        try:
            scores = super().fit()
            self._probe()
            return scores
        except Exception as error:  # each library raises its own kind
            refusal, self.reads_frame = error, False
        failure = (
            f"The teacher {self.name} failed on the table as given ({summarize_error(refusal)})"
        )
        try:
            scores = super().fit()
        except Exception as error:
            raise ValueError(
                f"{failure}, and on its encoded columns ({summarize_error(error)})."
            ) from refusal
        if not _WANTS_NUMBERS.search(str(refusal)):
            warn_the_caller(f"{failure}, so it gets scaled numbers and one-hot levels instead.")
        return scores

    def _probe(self) -> None:
        """Predict some of the pool, which may have missing values and levels that X lacks."""
        pool = self.data.pool
        if len(pool):
            first_missing = pool.frame.isna().to_numpy().argmax(axis=0)
            self.model(pool[np.union1d(np.arange(min(len(pool), _N_ROWS_TO_PROBE)), first_missing)])

    def _columns(self, rows: FeatureRows) -> pd.DataFrame | np.ndarray:
        return rows.frame.copy() if self.reads_frame else rows.plain

    def _fit_weighted(self, estimator: Any, X: Any, y: np.ndarray, train: np.ndarray) -> None:
        weights, keyword = self.data.weights, _keyword_for_weights(estimator)
        if not (keyword and np.ptp(weights)):
            estimator.fit(X, y)
            return
        with config_context(enable_metadata_routing=False):
            estimator.fit(X, y, **{keyword: weights[train]})

    def fit_model(self, train: np.ndarray) -> ScoreFunction:
        data, estimator = self.data, _seeded_clone(self.estimator, self.data.seed)
        X, target = self._columns(data.labeled[train]), self.target
        if isinstance(target, Quantity):  # in the user's unit, for which its loss was chosen
            self._fit_weighted(estimator, X, target.y[train], train)
            return lambda rows: target.scale.forward(
                _as_checked_array(estimator.predict(self._columns(rows)), len(rows), 1)[:, 0]
            )
        classes, codes = np.unique(self.target.sklearn_labels[train], return_inverse=True)
        if isinstance(target, Classes):
            _number_class_weights(estimator, pd.Index(target.names).tolist(), classes)
        self._fit_weighted(estimator, X, codes, train)
        if not hasattr(estimator, "predict_proba"):
            _check_decisions(estimator, X[:_N_ROWS_TO_PROBE], len(classes))

        def predict(rows: FeatureRows) -> np.ndarray:
            probabilities = np.zeros((len(rows), self.target.width))
            probabilities[:, classes] = _probabilities(estimator, self._columns(rows), len(classes))
            return self.target.to_scores(probabilities, _FLOOR)

        return predict


def _seeded_clone(template: Any, seed: int) -> Any:
    """Return an unfitted copy that has a seed, and gives one score for each class."""
    estimator = clone_or_copy(template)
    for name, value in estimator.get_params().items():
        if (own := name.rpartition("__")[2]) == "random_state" and value is None:
            estimator.set_params(**{name: seed})
        elif own == "decision_function_shape":  # the same model, with a score for each class
            estimator.set_params(**{name: "ovr"})
    return estimator


def _keyword_for_weights(estimator: Any) -> str | None:
    """Return the keyword by which the estimator's `fit` takes weights, or None if it has none."""
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return (inner := _keyword_for_weights(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _number_class_weights(estimator: Any, classes: list[object], present: np.ndarray) -> None:
    """Key the estimator's class weights by the numbers of the classes that are `present`.

    It is fitted on numbers in place of the user's names, since some libraries take nothing else.
    """
    for name, value in estimator.get_params().items():
        if name.endswith(("class_weight", "class_weights")) and isinstance(value, Mapping):
            if unknown := [each for each in value if each not in classes]:
                raise ValueError(f"{name} names {unknown}, but the classes are {classes[:10]}")
            numbered = {n: value.get(classes[each], 1) for n, each in enumerate(present)}
            estimator.set_params(**{name: numbered})


def _probabilities(classifier: Any, X: pd.DataFrame | np.ndarray, n_classes: int) -> np.ndarray:
    """Return the classifier's probabilities, (n, n_classes), with the classes in order."""
    if hasattr(classifier, "predict_proba"):
        shares = _as_checked_array(classifier.predict_proba(X), len(X), n_classes)
        if shares.min() < 0 or not np.allclose(shares.sum(axis=1), 1, atol=0.01):
            raise ValueError("the rows of its predict_proba are not shares that add up to 1")
    else:
        scores = np.asarray(classifier.decision_function(X))
        scores = np.c_[-scores, scores] / 2 if scores.size == len(X) else scores
        # Their scale does not matter, since the blend gives each teacher a temperature.
        shares = softmax(_as_checked_array(scores, len(X), n_classes), axis=1)
    return shares[:, np.argsort(getattr(classifier, "classes_", np.arange(n_classes)))]


def _check_decisions(classifier: Any, X: pd.DataFrame | np.ndarray, n_classes: int) -> None:
    """Raise unless `decision_function` gives a score for each class.

    Three classes have three pairs, so one-against-one scores would pass the check of the shape.
    """
    highest = _probabilities(classifier, X, n_classes).argmax(axis=1)
    if n_classes > 2 and (highest == np.ravel(classifier.predict(X))).mean() < _LEAST_AGREEMENT:
        raise ValueError("its decision_function is not highest for the class that it predicts")


def _as_checked_array(predictions: Any, n_rows: int, width: int) -> np.ndarray:
    """Return the predictions as finite floats of shape (n_rows, width), or raise."""
    values = np.asarray(predictions, np.float64)
    if len(values) != n_rows or values.size != n_rows * width:
        raise ValueError(f"its predictions have the shape {values.shape}, not {(n_rows, width)}")
    if not np.isfinite(values).all():
        raise ValueError("its predictions are not all finite")
    return values.reshape(n_rows, width)


def summarize_error(error: Exception) -> str:
    """Return the error's type and the start of its first line."""
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
