"""Choices made from predictions for held-out labelled rows."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

_INVERSE_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


def log_loss(probabilities: np.ndarray, classes: np.ndarray) -> float:
    """With a floor, so that one row cannot decide."""
    return float(-np.log(probabilities[np.arange(len(classes)), classes] + 1e-4).mean())


def best_temperature(logits: np.ndarray, classes: np.ndarray) -> float:
    """At least 1/2: a few rows that are all right would drive it to zero."""
    found = minimize_scalar(
        lambda log: log_loss(softmax(logits / np.exp(log), axis=1), classes),
        bounds=np.log([0.5, 100]),
    )
    return float(np.exp(found.x))


def best_share(first: np.ndarray, second: np.ndarray, classes: np.ndarray) -> float:
    """The share of `first` in the blend of two arrays of probabilities with the least loss."""
    found = minimize_scalar(
        lambda share: log_loss(share * first + (1 - share) * second, classes), bounds=(0, 1)
    )
    return float(found.x)


class LinearPath:
    """Logistic regression with the penalty that the folds prefer."""

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes

    def fit_and_hold_out(
        self, X: np.ndarray, y: np.ndarray, splits: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> np.ndarray:
        """Fit, and return the probabilities of each (train, test) split's test rows, stacked."""
        models = [LogisticRegression(warm_start=True, max_iter=200) for _ in splits]
        held_out_classes = np.concatenate([y[test] for _, test in splits])
        best = np.inf, 1.0, np.empty(0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.filterwarnings("ignore", "The number of unique classes")
            for C in _INVERSE_PENALTIES:
                parts = [
                    self._probabilities(model.set_params(C=C).fit(X[train], y[train]), X[test])
                    for model, (train, test) in zip(models, splits, strict=True)
                ]
                loss = log_loss(np.vstack(parts), held_out_classes)
                if loss >= best[0]:
                    break
                best = loss, C, np.vstack(parts)
            self.model = LogisticRegression(C=best[1], max_iter=200).fit(X, y)
        return best[2]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._probabilities(self.model, X.astype(np.float64))

    def _probabilities(self, model: LogisticRegression, X: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(X), self.n_classes))
        probabilities[:, model.classes_] = model.predict_proba(X)
        return probabilities
