"""Logistic or ridge regression, with the penalty that held-out rows prefer."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from ...model.targets.target import Target
from ...support.deadline import Deadline
from ..splits import Split, held_out_by

_INVERSE_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)  # from noise to no noise
_USUAL_INVERSE_PENALTY = 0.3  # where a search that is short of time begins


def _fitted(model: Any, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Any:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")
        # In float32 a ridge's weak penalty is ill-conditioned.
        return model.fit(X.astype(np.float64) if isinstance(model, Ridge) else X, y, weights)


def held_out_means(
    X: np.ndarray,
    target: Target,
    splits: Sequence[Split],
    weights: np.ndarray,
    path: Sequence[float],
    tol: float = 1e-4,
) -> Iterator[np.ndarray]:
    """For each inverse penalty in `path`, as far as they are asked for."""
    y = target.for_estimators
    if target.is_categorical:
        models = [LogisticRegression(warm_start=True, max_iter=200, tol=tol) for _ in splits]
        for C in path:
            for model, (train, _) in zip(models, splits, strict=True):
                _fitted(model.set_params(C=C), X[train], y[train], weights[train])
            pairs = zip(models, splits, strict=True)
            yield np.vstack([target.means_by(model, X[test]) for model, (_, test) in pairs])
        return
    # As one target for each penalty, so that they share the products of the rows.
    ridge, copies = Ridge(1 / np.array(path)), np.tile(y[:, None], len(path))
    means = [
        _fitted(ridge, X[train], copies[train], weights[train]).predict(X[test])
        for train, test in splits
    ]
    yield from np.concatenate(means).reshape(-1, len(path)).T[..., None]


def best_penalty(
    X: np.ndarray, target: Target, splits: list[Split], weights: np.ndarray, deadline: Deadline
) -> tuple[float, np.ndarray]:
    """The inverse penalty, and the held-out rows' means with it."""
    held_out, best = held_out_by(splits), (np.inf, 1.0, np.empty((0, target.width)))
    if not splits:
        return best[1:]
    least = _USUAL_INVERSE_PENALTY if deadline.seconds_left < 1 else 0
    path = [C for C in _INVERSE_PENALTIES if least <= C]
    for C, means in zip(path, held_out_means(X, target, splits, weights, path), strict=True):
        loss = weights[held_out] @ target[held_out].linear_losses(means)
        if loss >= best[0]:
            break
        best = loss, C, means
        if deadline.has_passed:
            break
    return best[1:]


def fit_linear(X: np.ndarray, target: Target, weights: np.ndarray, C: float) -> Any:
    model = LogisticRegression(C=C, max_iter=200) if target.is_categorical else Ridge(1 / C)
    return _fitted(model, X, target.for_estimators, weights)
