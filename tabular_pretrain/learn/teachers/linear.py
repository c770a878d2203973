"""Logistic or ridge regression on the transformer's features."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from torch import nn

from ...model.targets.target import Target
from ...model.teacher_blend import LogisticHead
from ...support.deadline import Deadline
from ..folds import Split, held_out_rows
from ..training_set import FeatureRows
from .teacher import Teacher

_MOST_ROWS = 5000  # more would hardly move a linear model
# The floor of the probabilities is lower than other teachers', as the penalty limits confidence.
FLOOR = 1e-5
# The values of C that are tried, from those that suit noisy labels to those that suit exact ones.
_INVERSE_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
# This value of C is tried even if time has run out.
_USUAL_INVERSE_PENALTY = 0.3
_SEARCH_SHARE_OF_TIME = 0.25  # so that time is left for the other teachers


class LinearTeacher(Teacher):
    """A teacher that fits a linear model, and chooses its penalty by cross-validation."""

    def fit(self) -> np.ndarray:
        data, target = self.data, self.target
        final = data.sample(data.train, _MOST_ROWS)
        splits = [(data.sample(train, _MOST_ROWS), test) for train, test in data.folds.splits]
        used = np.unique(np.concatenate([final, *(np.r_[pair] for pair in splits)]))
        features = self.features_of(data.labeled[used])
        splits = [(used.searchsorted(train), used.searchsorted(test)) for train, test in splits]
        deadline = data.deadline.share(_SEARCH_SHARE_OF_TIME)
        C, out_of_fold = best_penalty(features, target[used], splits, data.weights[used], deadline)
        self.estimator = fit_linear(
            features[used.searchsorted(final)], target[final], data.weights[final], C
        )
        self.model = self._predict
        return target.to_scores(out_of_fold, FLOOR)

    def features_of(self, rows: FeatureRows) -> np.ndarray:
        """Return what the model is linear in."""
        return rows.features

    def as_head(self) -> nn.Module:
        return LogisticHead(self.estimator.coef_, self.estimator.intercept_, FLOOR)

    def _predict(self, rows: FeatureRows) -> np.ndarray:
        features = self.features_of(rows).astype(np.float64)
        return self.target.to_scores(
            self.target.predict_soft_labels(self.estimator, features), FLOOR
        )


def fit_linear(X: np.ndarray, target: Target, weights: np.ndarray, C: float) -> Any:
    """Return a fitted logistic or ridge regression with the inverse penalty C."""
    model = LogisticRegression(C=C, max_iter=200) if target.is_categorical else Ridge(1 / C)
    return _fit_quietly(model, X, target.sklearn_labels, weights)


def best_penalty(
    X: np.ndarray, target: Target, splits: list[Split], weights: np.ndarray, deadline: Deadline
) -> tuple[float, np.ndarray]:
    """Return the inverse penalty with the least held-out loss, and its out-of-fold soft labels."""
    held_out, least_loss = held_out_rows(splits), np.inf
    best = 1.0, np.empty((0, target.width))
    if not splits:
        return best
    for C, soft_labels in penalty_path(X, target, splits, weights, _penalties_until(deadline)):
        loss = weights[held_out] @ target[held_out].linear_losses(soft_labels)
        if loss >= least_loss:
            break
        least_loss, best = loss, (C, soft_labels)
    return best


def penalty_path(
    X: np.ndarray,
    target: Target,
    splits: Sequence[Split],
    weights: np.ndarray,
    inverse_penalties: Iterable[float],
    tol: float = 1e-4,
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each inverse penalty with the out-of-fold soft labels that it gives."""
    y = target.sklearn_labels
    if target.is_categorical:
        models = [LogisticRegression(warm_start=True, max_iter=200, tol=tol) for _ in splits]
        for C in inverse_penalties:
            for model, (train, _) in zip(models, splits, strict=True):
                _fit_quietly(model.set_params(C=C), X[train], y[train], weights[train])
            pairs = zip(models, splits, strict=True)
            yield C, np.vstack([target.predict_soft_labels(m, X[test]) for m, (_, test) in pairs])
        return
    # With one copy of the target for each penalty, they all share the products of the rows.
    path = list(inverse_penalties)
    ridge, copies = Ridge(1 / np.array(path)), np.tile(y[:, None], len(path))
    predicted = [
        _fit_quietly(ridge, X[train], copies[train], weights[train]).predict(X[test])
        for train, test in splits
    ]
    yield from zip(path, np.concatenate(predicted).reshape(-1, len(path)).T[..., None], strict=True)


def _penalties_until(deadline: Deadline) -> Iterator[float]:
    for C in _INVERSE_PENALTIES:
        if deadline.has_passed:
            yield from [_USUAL_INVERSE_PENALTY] if C <= _USUAL_INVERSE_PENALTY else []
            return
        yield C


@contextmanager
def without_fit_warnings() -> Iterator[None]:
    """Silence the warnings of linear models, about which a user could do nothing."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


@without_fit_warnings()
def _fit_quietly(model: Any, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Any:
    # In float32, a ridge regression with a weak penalty is ill-conditioned.
    return model.fit(X.astype(np.float64) if isinstance(model, Ridge) else X, y, weights)
