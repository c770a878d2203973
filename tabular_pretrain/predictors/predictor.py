"""What the predictors share: a fitted transformer, and labels with gaps."""

from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.validation import check_is_fitted

from .._estimator import SavableEstimator
from ..explaining.mixin import ExplainingMixin
from ..preprocessing.drift.check import Batch
from ..preprocessing.frames import Schema
from ..saving.parts import Key
from ..serving.estimator import OnnxMixin
from ..support.gaps import as_labels, find_gaps, without_gaps
from ..support.row_order import RowOrder
from ..support.types import Table, Vector
from ..targets.labels import class_positions
from ..transformers.pretraining import PretrainingTransformer
from ..validation.mixins import HeldOutMixin
from ..validation.weights import read_weights


class Predictor(HeldOutMixin, ExplainingMixin, OnnxMixin, SavableEstimator):
    __metadata_request__fit: ClassVar = {"X_unlabeled": True}

    warm_start: bool
    transformer_: Annotated[PretrainingTransformer, Key("transformer")]
    classes_: Annotated[np.ndarray, Key("classes")]  # of a classifier

    def _kept_transformer(self, X: Table) -> PretrainingTransformer | None:
        """That of the last fit, if `warm_start` asks for it."""
        if not (self.warm_start and hasattr(self, "transformer_")):
            return None
        fitted, given = self.transformer_.fitted_encoder_.schema, Schema.of(X)
        by_name = fitted.is_named and given.is_named
        if by_name and (new := [name for name in given.names if name not in fitted.names]):
            raise ValueError(
                f"warm_start keeps an encoder that has never seen the columns {new[:10]}. Drop "
                "them, or fit once with warm_start=False."
            )
        return self.transformer_

    def _check_one_target(self, y: Vector) -> None:
        shape = np.asarray(y, object).shape if isinstance(y, list) else getattr(y, "shape", ())
        if len(shape) == 2 and shape[1] > 1:
            wrapper = "MultiOutputClassifier" if is_classifier(self) else "MultiOutputRegressor"
            raise ValueError(
                f"y should be a 1d array, but has the shape {shape}. For a model of each column, "
                f"use sklearn.multioutput.{wrapper}({type(self).__name__}()).fit(X, y, "
                "X_unlabeled=UnlabeledRows(pool)), as in docs/explaining.md."
            )
        if len(shape) == 2:
            column_or_1d(np.empty(shape), warn=True)  # scikit-learn's warning

    def _read(self, X: Table) -> Batch:
        check_is_fitted(self)
        return self.transformer_.fitted_encoder_.read(X, type(self).__name__)

    def _beside_predictions(
        self, X: Table, y: Vector, sample_weight: Vector | None
    ) -> tuple[pd.Series, np.ndarray, np.ndarray | None]:
        """The labels, predictions and weights of the rows that have a label."""
        predicted = self.predict(X)
        order = RowOrder(X, len(predicted))
        labels = as_labels(y, order)
        gaps = find_gaps(labels)
        if gaps.all():
            raise ValueError("score needs labels, but all of y is missing.")
        weights = None if sample_weight is None else read_weights(sample_weight, order, ~gaps)
        return without_gaps(labels, gaps), predicted[~gaps], weights

    def _accuracy(self, X: Table, y: Vector, sample_weight: Vector | None) -> float:
        labels, predicted, weights = self._beside_predictions(X, y, sample_weight)
        truth, guesses = (class_positions(each, self.classes_) for each in (labels, predicted))
        return float(np.average(truth == guesses, weights=weights))

    def check_rows(self, X: Table) -> pd.DataFrame:
        """Find the cells that are unlike those of the fit, as `MCLTransformer.check_rows` does."""
        check_is_fitted(self)
        return self.transformer_.fitted_encoder_.front_end.check_rows(X, type(self).__name__)

    @property
    def column_report_(self) -> pd.DataFrame:
        return self.transformer_.column_report_

    @property
    def n_features_in_(self) -> int:
        return self.transformer_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.transformer_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
