"""What the two classifiers share."""

from typing import Annotated

import numpy as np
from sklearn.base import ClassifierMixin

from ..model.targets.classes import Classes
from ..support.parameters import BOOL, check_parameters
from ..support.parts import Key
from ..support.types import TableLike, Vector
from .predictor import Predictor


class Classifier(ClassifierMixin, Predictor):
    classes_: Annotated[np.ndarray, Key("classes")]

    @property
    def _target(self) -> Classes:
        return Classes(np.empty(0, int), self.classes_)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return the probability of each of `classes_`, of shape (n_samples, n_classes)."""
        return self._predictions_of(self._read(X))

    def predict_log_proba(self, X: TableLike) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: TableLike) -> np.ndarray:
        """Return the most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def predict_set(
        self, X: TableLike, *, coverage: float = 0.9, per_class: bool = False
    ) -> np.ndarray:
        """Return the classes that each row may have, by conformal prediction on held-out rows.

        A set always holds the predicted class, so an accurate model covers more than was asked.
        It warns if so many classes have one label that no set can reach the coverage. Sets widen
        for rows that are not `is_like_labeled`, but promise nothing there.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts
        coverage : float
            The share of the rows whose set should hold their true class.
        per_class : bool
            Whether that share holds for the rows of each class, and not only over all rows. Sets
            are then larger. A class with too few held-out labels, under 9 for a coverage of 0.9,
            is in every set, with a warning.

        Returns
        -------
        ndarray of bool, of shape (n_samples, n_classes), in the order of `classes_`
        """
        check_parameters(self.predict_set, {"per_class": per_class}, {"per_class": BOOL})
        record, batch = self._record(ValueError), self._read(X)
        found = self._predictions_of(batch) * self._widening(batch)[:, None], self._doubts(batch)
        if not per_class:
            return self._target.sets(*found, record.misses, coverage)
        if record.labels is None:
            raise ValueError(
                f"This {type(self).__name__} was saved before fits kept their held-out labels, "
                "which per_class=True needs. Fit it again."
            )
        return self._target.sets_by_class(*found, record.misses_by_class(), coverage)

    def score(self, X: TableLike, y: Vector, sample_weight: Vector | None = None) -> float:
        """Return the accuracy on the rows that have a label."""
        labels, predicted, weights = self._beside_predictions(X, y, sample_weight)
        return self._target.accuracy(labels, predicted, weights)
