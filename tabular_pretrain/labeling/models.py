"""One way to ask for predictions: of our predictors, of scikit-learn's and of AutoGluon's."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from ..estimators.base import Estimator
from ..estimators.multi_target import MultiTargetPredictor
from ..estimators.predictor import Predictor
from ..model.evaluation import LabeledRecord, PoolCoverage
from ..model.residuals import Answers
from ..model.sample_test import Variable, variables_of_frame, variables_of_rows
from ..model.targets.classes import one_hot
from ..model.targets.labels import as_quantities, check_class_names, class_positions
from ..tables.frames import labeled_frame, stack
from ..tables.hashing import cell_hashes
from ..tables.labels import class_codes
from ..tables.rows import Rows
from ..tables.seen_rows import SeenRows
from ..tables.source import Source


class Described(NamedTuple):
    """Some rows of a table, with all that the test of a sample compares."""

    frame: pd.DataFrame  # the cells that the model is given
    variables: list[Variable]
    answers: Answers
    is_like: np.ndarray  # as from `is_like_labeled`

    def variables_at(self, rows: np.ndarray) -> list[Variable]:
        return [each._replace(values=each.values[rows]) for each in self.variables]


class AnyModel:
    """Any fitted classifier or regressor. AutoGluon's predictor is recognised by its attributes."""

    def __init__(self, estimator: Any) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "predict"):
            raise TypeError(f"model must be a fitted classifier or regressor. Got {estimator!r}.")
        if isinstance(estimator, MultiTargetPredictor):
            raise TypeError("model must predict one target. Pass model.estimators_[name].")
        if isinstance(estimator, BaseEstimator):
            check_is_fitted(estimator)
        self.estimator, self.name = estimator, type(estimator).__name__
        classes = getattr(estimator, "classes_", None)
        if hasattr(estimator, "problem_type"):
            classes = estimator.class_labels
        if classes is not None and any(map(np.ndim, classes)):
            raise ValueError(f"This {self.name} predicts several targets, but only one is allowed.")
        self.classes = None if classes is None else pd.Index(list(classes))
        names = getattr(estimator, "feature_names_in_", None)
        self.columns = None if names is None else list(names)

    @property
    def has_probabilities(self) -> bool:
        estimator = self.estimator
        return getattr(estimator, "can_predict_proba", hasattr(estimator, "predict_proba"))

    def answer(self, rows: Any) -> tuple[Answers, np.ndarray]:
        """Return the answers for a block of rows, and which of them are like the labelled ones."""
        estimator, rows = self.estimator, self._selected(rows)
        if self.classes is None:
            means = np.asarray(estimator.predict(rows), np.float64)
            means = means.reshape(len(means), -1)
            picks = confidence = np.zeros(len(means), int)
        elif self.has_probabilities:
            means = np.asarray(estimator.predict_proba(rows), np.float64)
            picks, confidence = means.argmax(axis=1), means.max(axis=1)
        else:
            picks = self.classes.get_indexer(np.ravel(estimator.predict(rows)))
            means, confidence = one_hot(picks, len(self.classes)), _margins(estimator, rows, picks)
        if means.shape[1] != (1 if self.classes is None else len(self.classes)):
            raise ValueError(f"This {self.name} predicts several targets, but only one is allowed.")
        if not np.isfinite(means).all():
            raise ValueError(f"This {self.name} predicts NaN or infinity for some rows of X.")
        return Answers(means, means, picks, confidence), np.ones(len(means), bool)

    def probabilities_at(self, source: Source, positions: np.ndarray) -> np.ndarray:
        """Return a classifier's probabilities for the rows at `positions`, in that order."""
        ordered, places = np.unique(positions, return_inverse=True)
        return np.vstack([self.answer(x)[0].outputs for _, x in source.blocks(ordered)])[places]

    def describe(self, blocks: list[Any]) -> Described:
        """Describe the rows of some blocks, one block after another."""
        parts = zip(*(self.answer(rows)[0] for rows in blocks), strict=True)
        answers = Answers(*map(np.concatenate, parts))
        frame = pd.concat([_as_cells(self._selected(rows)) for rows in blocks])
        return Described(frame, variables_of_frame(frame), answers, np.ones(len(frame), bool))

    def learners(self, blocks: list[Any]) -> list[tuple[SeenRows, pd.DataFrame]]:
        """Find each of our steps inside the estimator that has learned labels.

        Return the rows that it learned, and the rows of `blocks` as they reach that step.
        """
        found = [list(_learners(self.estimator, self._selected(rows))) for rows in blocks]
        return [(x[0][0], stack([frame for _, frame in x])) for x in zip(*found, strict=True)]

    def read(self, labels: pd.Series, caller: str) -> tuple[np.ndarray, pd.Index | None]:
        """Return the labels as numbers, and the classes that these stand for.

        Classes that the model lacks come after its own. A quantity has None for its classes.
        """
        if self.classes is None:
            return as_quantities(labels, "y", caller), None
        codes, classes = number_classes(labels, self.classes)
        if (codes >= len(self.classes)).mean() > 0.5:
            new = classes[len(self.classes) :]
            raise ValueError(
                f"Most of y is {new[:5].tolist()}, but the model's classes are "
                f"{self.classes[:10].tolist()}. Mark a row without a label by None or NaN."
            )
        return codes, classes

    def _selected(self, rows: Any) -> Any:
        """Return the columns of the fit, so that X may have further ones to count by."""
        if not isinstance(rows, pd.DataFrame):
            return rows
        rows, names = rows.reset_index(drop=True), self.columns
        return rows[names] if names and set(names) <= set(rows.columns) else rows


class OwnModel(AnyModel):
    """One of this library's predictors."""

    estimator: Predictor

    def __init__(self, estimator: Predictor) -> None:
        super().__init__(estimator)
        self.fitted, self.schema = estimator._fitted, estimator._front_end.schema
        self.columns = list(self.schema.names) if self.schema.is_named else None
        self.seen: SeenRows | None = getattr(self.fitted.evaluation, "seen", None)
        self.record: LabeledRecord | None = None  # it is gone once the model has been saved
        if self.seen is not None and self.seen.hashes is not None:
            self.record = self.fitted.evaluation.record

    def aligned(self, rows: Any) -> pd.DataFrame:
        """Return a block of rows with the columns of the fit."""
        return _aligned(self.estimator, rows)

    def answer(self, rows: Any) -> tuple[Answers, np.ndarray]:
        # A Parquet file has names, even if the fit had none.
        rows = rows if self.schema.is_named else self.aligned(rows)
        return self._answer(self.estimator._read(rows))

    def describe(self, blocks: list[Any]) -> Described:
        rows = self.encode(blocks)
        variables = variables_of_rows(rows, self.fitted.front_end)
        return Described(rows.frame, variables, *self._answer(rows))

    def encode(self, blocks: list[Any]) -> Rows:
        """Encode the rows of some blocks, without the warning about unusual ones."""
        return self.fitted.front_end.encode(stack([self.aligned(rows) for rows in blocks]))

    def _answer(self, rows: Rows) -> tuple[Answers, np.ndarray]:
        found, is_like = self.fitted.predict(rows), np.ones(len(rows), bool)
        if isinstance(self.fitted.pool_coverage, PoolCoverage):  # the earliest files lack it
            is_like = self.fitted.is_like_labeled(found)
        return Answers.of(found.values, self.fitted.target), is_like


def as_model(estimator: Any) -> AnyModel:
    return OwnModel(estimator) if isinstance(estimator, Predictor) else AnyModel(estimator)


def number_classes(labels: pd.Series, classes: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Return each label's position among a model's classes, and those followed by any new ones."""
    names, codes = class_codes(labels)
    known = {name: position for position, name in enumerate(classes)}
    places = np.array([known.get(name, -1) for name in names.tolist()])
    if (places < 0).any():
        # A CSV file turns the class "1" into a number, and beside a word the class 1 into text.
        keys = cell_hashes(classes.to_series()).tolist()
        by_key = {key: position for position, key in enumerate(keys) if keys.count(key) == 1}
        by_hash = [by_key.get(key, -1) for key in cell_hashes(pd.Series(names)).tolist()]
        places = np.where(places < 0, by_hash, places)
    if len(new := names[places < 0]):
        class_positions(new, classes.to_numpy())  # refuses another type or spelling
        places[places < 0] = len(classes) + np.arange(len(new))
        classes = pd.Index([*classes, *new.tolist()])
        check_class_names(classes.to_numpy(), np.r_[places[codes], : len(classes)])
    return places[codes], classes


def widened(means: np.ndarray, classes: pd.Index | None) -> np.ndarray:
    """Return the means, (n, width), with zeros for the classes that the model lacks."""
    if classes is None or len(classes) == means.shape[1]:
        return means
    return np.pad(means, [(0, 0), (0, len(classes) - means.shape[1])])


def _aligned(estimator: Estimator, rows: Any) -> pd.DataFrame:
    front_end = estimator._front_end
    return front_end.schema.align(rows, "X", type(estimator).__name__, front_end.unused_columns)


def _learners(estimator: Any, rows: Any) -> Iterator[tuple[SeenRows, pd.DataFrame]]:
    """Follow rows through scikit-learn's containers, to each of our steps that learned labels."""
    if not _holds_one_of_ours(estimator):
        return
    if isinstance(estimator, Estimator):
        model = getattr(estimator._fitted, "model", estimator._fitted)  # a fine-tuned one has it
        seen = getattr(getattr(model, "evaluation", None), "seen", None)
        if seen := seen or getattr(estimator, "_seen", None):
            yield seen, _aligned(estimator, rows)
    elif isinstance(estimator, Pipeline):
        for number, (_, step) in enumerate(estimator.steps):
            if _holds_one_of_ours(step):
                given = rows
                for _, earlier in estimator.steps[:number]:
                    given = given if earlier in (None, "passthrough") else earlier.transform(given)
                yield from _learners(step, given)
    elif isinstance(estimator, ColumnTransformer):
        for _, step, columns in estimator.transformers_:
            if _holds_one_of_ours(step):
                yield from _learners(step, _safe_indexing(rows, columns, axis=1))
    else:
        for step in _steps_of(estimator):
            yield from _learners(step, rows)


def _holds_one_of_ours(estimator: Any) -> bool:
    if isinstance(estimator, Estimator):
        return estimator._is_fitted  # a ColumnTransformer fits no step that has no columns
    return any(map(_holds_one_of_ours, _steps_of(estimator)))


def _steps_of(estimator: Any) -> list[Any]:
    """Return the fitted estimators directly inside one of scikit-learn's containers."""
    if isinstance(estimator, Pipeline):
        return [step for _, step in estimator.steps]
    if isinstance(estimator, FeatureUnion):
        return [step for _, step in estimator.transformer_list]
    if isinstance(estimator, ColumnTransformer):
        return [step for _, step, _ in estimator.transformers_]
    if isinstance(estimator, FrozenEstimator):
        return [estimator.estimator]
    if isinstance(estimator, CalibratedClassifierCV):
        return [each.estimator for each in estimator.calibrated_classifiers_]
    if hasattr(estimator, "named_estimators_"):  # voting and stacking
        return list(estimator.named_estimators_.values())
    names = "best_estimator_", "estimator_", "regressor_"
    return [getattr(estimator, name) for name in names if hasattr(estimator, name)]


def _as_cells(rows: Any) -> pd.DataFrame:
    """Return another library's input as a frame. A sparse matrix gives no columns."""
    if sparse.issparse(rows):
        return pd.DataFrame(index=range(rows.shape[0]))
    if isinstance(rows, np.ndarray):
        return pd.DataFrame(rows.reshape(len(rows), -1))
    frame = None if isinstance(rows, pd.Series) else labeled_frame(rows)
    return pd.DataFrame(rows) if frame is None else frame


def _margins(estimator: Any, rows: Any, picks: np.ndarray) -> np.ndarray:
    """Return how far the predicted class leads, for a classifier without probabilities."""
    if not hasattr(estimator, "decision_function"):
        return np.zeros(len(picks))
    scores = estimator.decision_function(rows)
    return np.abs(scores) if scores.ndim == 1 else np.diff(np.sort(scores)[:, -2:])[:, 0]
