"""Logistic or ridge regression, with the penalty that held-out rows prefer."""

import warnings
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from ..predictors.calibration import log_loss
from ..saving.parts import Key, Part, State
from ..support.deadline import Deadline
from ..validation.folds import Split

_INVERSE_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_USUAL_INVERSE_PENALTY = 0.3


class LinearPath(Part, kind="linear_path"):
    """Predicts (n, n_classes) probabilities; or with `n_classes=0`, a quantity as (n, 1)."""

    n_classes: Annotated[int, Key("n_classes")]

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes

    def to_state(self) -> State:
        """Only a classifier's is ever kept."""
        model = self.model
        fitted = {"weights": model.coef_, "intercepts": model.intercept_, "classes": model.classes_}
        return super().to_state() | fitted

    @classmethod
    def from_state(cls, state: State) -> Self:
        path = cls(state["n_classes"])
        path.model = model = LogisticRegression()
        model.coef_, model.intercept_ = state["weights"], state["intercepts"]
        model.classes_, model.n_features_in_ = state["classes"], model.coef_.shape[1]
        return path

    def fit_and_hold_out(
        self,
        X: np.ndarray,
        y: np.ndarray,
        splits: Sequence[Split],
        weights: np.ndarray | None = None,
        final: np.ndarray | slice = slice(None),
        deadline: Deadline | None = None,
    ) -> np.ndarray:
        """Fit on the `final` rows, and return the predictions for each split's test rows."""
        weights = np.ones(len(y)) if weights is None else weights
        models = [self._make_model() for _ in splits]
        held_out = np.concatenate([np.empty(0, int), *(test for _, test in splits)])
        best = np.inf, 1.0, np.empty((0, self.n_classes or 1))
        searching = (deadline or Deadline(None)).share(0.7)
        # Short of time, begin where the best penalty usually is.
        least = _USUAL_INVERSE_PENALTY if searching.seconds_left < 1 else 0
        path = [C for C in _INVERSE_PENALTIES if least <= C] if splits else []
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.filterwarnings("ignore", "The number of unique classes")
            for C in path:
                predicted = np.vstack(
                    [
                        self._predict(_fit(model, C, X[train], y[train], weights[train]), X[test])
                        for model, (train, test) in zip(models, splits, strict=True)
                    ]
                )
                loss = self._loss(predicted, y[held_out], weights[held_out])
                if loss >= best[0]:
                    break
                best = loss, C, predicted
                if searching.has_passed:
                    break
            self.model = _fit(self._make_model(), best[1], X[final], y[final], weights[final])
        return best[2]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._predict(self.model, X.astype(np.float64))

    def _make_model(self) -> Any:
        return LogisticRegression(warm_start=True, max_iter=200) if self.n_classes else Ridge()

    def _loss(self, predicted: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        if self.n_classes:
            return log_loss(predicted, y, weights)
        return float(np.average(np.square(predicted[:, 0] - y), weights=weights))

    def _predict(self, model: BaseEstimator, X: np.ndarray) -> np.ndarray:
        if not self.n_classes:
            return model.predict(X)[:, None]
        probabilities = np.zeros((len(X), self.n_classes))
        probabilities[:, model.classes_] = model.predict_proba(X)
        return probabilities


def _fit(model: BaseEstimator, C: float, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Any:
    if isinstance(model, Ridge):  # in float32 a weak penalty is ill-conditioned
        return model.set_params(alpha=1 / C).fit(X.astype(np.float64), y, weights)
    return model.set_params(C=C).fit(X, y, weights)
