"""A user's scikit-learn estimator."""

import copy
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from ...model.targets.classes import Classes
from ...model.targets.quantity import Quantity
from ...support.warning import warn_the_caller
from ...tables.frames import made_unique
from ..training_set import FeatureRows, TrainingSet
from .teacher import ScoreFunction, Teacher

_N_PROBED = 200  # pool rows, to find out early whether it can read them
_LEAST_AGREEMENT = 0.8  # ties among votes part the two in a few rows
# How libraries refuse text, dates or gaps. That is no fault, so it draws no warning.
_WANTS_NUMBERS = re.compile(r"convert|NaN|infinity|dtype|float\(\) argument", re.IGNORECASE)


def is_estimator(value: Any) -> bool:
    methods = ("fit", "predict", "get_params")
    return not isinstance(value, type) and all(hasattr(value, name) for name in methods)


def names_of(teachers: list[Any]) -> list[str]:
    """An estimator goes by its class, and a Pipeline by that of its last step."""
    finals = [each.steps[-1][1] if hasattr(each, "steps") else each for each in teachers]
    return made_unique([each if isinstance(each, str) else type(each).__name__ for each in finals])


def check_kinds(teachers: list[Any], has_classes: bool) -> None:
    for name, each in zip(names_of(teachers), teachers, strict=True):
        if isinstance(each, FrozenEstimator):
            raise ValueError(f"The teacher {name} is frozen, but each fold must fit its own copy.")
        gives_odds = hasattr(each, "predict_proba") or hasattr(each, "decision_function")
        if not isinstance(each, str) and gives_odds != has_classes:
            wanted = "a classifier with predict_proba or decision_function"
            raise ValueError(
                f"The teacher {name} must be {wanted if has_classes else 'a regressor'}."
            )


class OwnTeacher(Teacher):
    """It reads the table as it was given or, if it cannot, as scaled numbers and one-hot levels."""

    has_jumps = True  # it is most often a booster
    manages_threads = True
    is_required = True
    reads_frame = True  # until it has failed on it

    def __init__(self, data: TrainingSet, estimator: Any, name: str) -> None:
        super().__init__(data)
        self.estimator, self.name = estimator, name

    def fit(self) -> np.ndarray:
        if np.ptp(self.data.weights) and not _keyword_for_weights(self.estimator):
            warn_the_caller(
                f"The teacher {self.name} takes no sample_weight, so only its share in the blend "
                "follows the weights."
            )
        scores = self._fit_on_what_it_reads()
        shift, model = 0.0, self.model
        if not self.target.is_categorical and len(scores):
            # It estimates a mean, which lies above the middle of a compressed target.
            held_out = self.data.folds.held_out
            misses = self.target.soft_labels[held_out] - scores
            shift = float(np.average(misses[:, 0], weights=self.data.weights[held_out]))

        def predict(rows: FeatureRows) -> np.ndarray:
            try:
                return model(rows) + shift
            except Exception as error:
                raise ValueError(
                    f"The teacher {self.name} failed on rows of the pool ({_brief(error)})."
                ) from error

        self.model = predict
        return scores + shift

    def _fit_on_what_it_reads(self) -> np.ndarray:
        try:
            scores = super().fit()
            self._probe()
            return scores
        except Exception as error:  # each library has its own
            refusal, self.reads_frame = error, False
        failure = f"The teacher {self.name} failed on the table as given ({_brief(refusal)})"
        try:
            scores = super().fit()
        except Exception as error:
            raise ValueError(
                f"{failure}, and on its encoded columns ({_brief(error)})."
            ) from refusal
        if not _WANTS_NUMBERS.search(str(refusal)):
            warn_the_caller(f"{failure}, so it gets scaled numbers and one-hot levels instead.")
        return scores

    def _probe(self) -> None:
        """The pool may have gaps and levels that the labelled rows lack."""
        pool = self.data.pool
        if len(pool):
            first_missing = pool.frame.isna().to_numpy().argmax(axis=0)
            self.model(pool[np.union1d(np.arange(min(len(pool), _N_PROBED)), first_missing)])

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
        data, estimator = self.data, _prepared(self.estimator, self.data.seed)
        X, target = self._columns(data.labeled[train]), self.target
        if isinstance(target, Quantity):  # in the user's unit, for which its loss was chosen
            self._fit_weighted(estimator, X, target.y[train], train)
            return lambda rows: target.scale.forward(
                _checked(estimator.predict(self._columns(rows)), len(rows), 1)[:, 0]
            )
        classes, codes = np.unique(self.target.sklearn_labels[train], return_inverse=True)
        if isinstance(target, Classes):
            _number_class_weights(estimator, pd.Index(target.names).tolist(), classes)
        self._fit_weighted(estimator, X, codes, train)
        if not hasattr(estimator, "predict_proba"):
            _check_decisions(estimator, X[:_N_PROBED], len(classes))

        def predict(rows: FeatureRows) -> np.ndarray:
            probabilities = np.zeros((len(rows), self.target.width))
            probabilities[:, classes] = _probabilities(estimator, self._columns(rows), len(classes))
            return self.target.to_scores(probabilities, floor=0.002)

        return predict


def _prepared(template: Any, seed: int) -> Any:
    try:
        estimator = clone(template)
    except RuntimeError:  # its constructor copies its lists, as CatBoost's does
        estimator = copy.deepcopy(template)
    for name, value in estimator.get_params().items():
        if (own := name.rpartition("__")[2]) == "random_state" and value is None:
            estimator.set_params(**{name: seed})
        elif own == "decision_function_shape":  # the same model, with a score for each class
            estimator.set_params(**{name: "ovr"})
    return estimator


def _keyword_for_weights(estimator: Any) -> str | None:
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return (inner := _keyword_for_weights(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _number_class_weights(estimator: Any, classes: list[object], present: np.ndarray) -> None:
    """It is given class numbers, since some libraries take nothing else."""
    for name, value in estimator.get_params().items():
        if name.endswith(("class_weight", "class_weights")) and isinstance(value, Mapping):
            if strays := [each for each in value if each not in classes]:
                raise ValueError(f"{name} names {strays}, but the classes are {classes[:10]}")
            numbered = {n: value.get(classes[each], 1) for n, each in enumerate(present)}
            estimator.set_params(**{name: numbered})


def _probabilities(classifier: Any, X: pd.DataFrame | np.ndarray, n_classes: int) -> np.ndarray:
    if hasattr(classifier, "predict_proba"):
        chances = _checked(classifier.predict_proba(X), len(X), n_classes)
        if chances.min() < 0 or not np.allclose(chances.sum(axis=1), 1, atol=0.01):
            raise ValueError("the rows of its predict_proba are not shares that add up to 1")
    else:
        scores = np.asarray(classifier.decision_function(X))
        scores = np.c_[-scores, scores] / 2 if scores.size == len(X) else scores
        chances = softmax(_checked(scores, len(X), n_classes), axis=1)  # the blend tempers them
    chances = chances[:, np.argsort(getattr(classifier, "classes_", np.arange(n_classes)))]
    return chances


def _check_decisions(classifier: Any, X: pd.DataFrame | np.ndarray, n_classes: int) -> None:
    """Scores for pairs of three classes have the right shape, and another meaning."""
    highest = _probabilities(classifier, X, n_classes).argmax(axis=1)
    if n_classes > 2 and (highest == np.ravel(classifier.predict(X))).mean() < _LEAST_AGREEMENT:
        raise ValueError("its decision_function is not highest for the class that it predicts")


def _checked(predictions: Any, n_rows: int, width: int) -> np.ndarray:
    values = np.asarray(predictions, np.float64)
    if len(values) != n_rows or values.size != n_rows * width:
        raise ValueError(f"its predictions have the shape {values.shape}, not {(n_rows, width)}")
    if not np.isfinite(values).all():
        raise ValueError("its predictions are not all finite")
    return values.reshape(n_rows, width)


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
