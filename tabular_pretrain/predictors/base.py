"""What the predictors share: a fitted transformer, and labels with gaps."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils import Tags, column_or_1d

from .._estimator import SavableEstimator
from ..preprocessing.labels import as_labels, find_gaps, without_gaps


class Predictor(SavableEstimator):
    __metadata_request__fit: ClassVar = {"X_unlabeled": True}

    transformer_: Any

    def _check_one_target(self, y: Any) -> None:
        if len(getattr(y, "shape", ())) == 2:
            column_or_1d(np.empty(y.shape), warn=True)  # scikit-learn's warning or error

    def _score_labeled(self, metric: Any, X: Any, y: Any, sample_weight: Any) -> float:
        predicted = self.predict(X)
        labels = as_labels(y, len(predicted))
        gaps = find_gaps(labels)
        weights = None if sample_weight is None else np.asarray(sample_weight)[~gaps]
        return metric(without_gaps(labels, gaps), predicted[~gaps], sample_weight=weights)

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
