"""Scores of held-out predictions, with 95% intervals.

A metric maps weightings of the rows, (n_draws, n) with rows that sum to 1, to (n_draws,).
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from .scale import quantiles, unit_of

COLUMNS = ("score", "low", "high", "constant_guess")
_N_DRAWS, _N_AT_ONCE, _Z = 300, 50, 1.96
_LEAST_PROBABILITY = 1e-15
_WIDENING = 1.5  # Nadeau and Bengio's, for five folds whose models share training rows

Metric = Callable[[np.ndarray], np.ndarray]


def _mean_of(values: np.ndarray) -> Metric:
    return lambda shares: shares @ values


def area_under_roc(scores: np.ndarray, is_positive: np.ndarray) -> Metric:
    """The chance that a positive row scores above a negative one, with ties as halves."""
    ranks, each = np.unique(scores, return_inverse=True)[1], np.arange(len(scores))
    of_positives = sparse.csr_array((is_positive * 1.0, (each, ranks)))
    of_negatives = sparse.csr_array((~is_positive * 1.0, (each, ranks)))

    def area(shares: np.ndarray) -> np.ndarray:
        positive, negative = shares @ of_positives, shares @ of_negatives
        beaten = negative.cumsum(axis=1) - negative / 2
        return (positive * beaten).sum(axis=1) / (positive.sum(axis=1) * negative.sum(axis=1))

    return area


def _estimates(metrics: list[Metric], weights: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """(n_metrics, 3): each score, and its interval by the Bayesian bootstrap of rows or groups."""
    rng, units = np.random.default_rng(0), np.arange(len(weights)) if groups is None else groups
    drawn = []
    for _ in range(_N_DRAWS // _N_AT_ONCE):
        shares = weights * rng.exponential(size=(_N_AT_ONCE, units.max() + 1))[:, units]
        shares /= shares.sum(axis=1, keepdims=True)
        drawn.append([metric(shares) for metric in metrics])
    scores = np.array([metric(weights[None] / weights.sum()) for metric in metrics])
    low, high = np.quantile(np.hstack(drawn), [0.025, 0.975], axis=1)[..., None]
    return scores + _WIDENING * (
        np.c_[scores, np.minimum(low, scores), np.maximum(high, scores)] - scores
    )


def wilson(share: float, n_rows: float) -> tuple[float, float]:
    """Unlike a bootstrap, it leaves room for errors where the rows showed none."""
    middle = (share * n_rows + _Z**2 / 2) / (n_rows + _Z**2)
    half = _Z * np.sqrt(max(share * (1 - share), 0) * n_rows + _Z**2 / 4) / (n_rows + _Z**2)
    return middle - half, middle + half


def effective_rows(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def score_classes(
    probabilities: np.ndarray, classes: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> dict[str, np.ndarray]:
    """For each metric, its `COLUMNS`."""
    if not len(classes):
        return dict.fromkeys(("accuracy", "log_loss", "roc_auc"), np.full(4, np.nan))
    of_truth = probabilities[np.arange(len(classes)), classes].clip(_LEAST_PROBABILITY)
    present = np.unique(classes)
    judged = present[1:] if len(present) <= 2 else present
    areas = [area_under_roc(probabilities[:, each], classes == each) for each in judged]

    def mean_area(shares: np.ndarray) -> np.ndarray:
        return np.mean([area(shares) for area in areas] or [np.full(len(shares), np.nan)], axis=0)

    is_right = probabilities.argmax(axis=1) == classes
    metrics = [_mean_of(is_right), _mean_of(-np.log(of_truth)), mean_area]
    accuracy, loss, area = _estimates(metrics, weights, groups)
    low, high = wilson(accuracy[0], effective_rows(weights))
    accuracy[1:] = max(min(low, accuracy[1]), 0), min(max(high, accuracy[2]), 1)
    shares = np.bincount(classes, weights)[present] / weights.sum()
    return {
        "accuracy": np.r_[accuracy, shares.max()],
        "log_loss": np.r_[loss.clip(0), -shares @ np.log(shares)],
        "roc_auc": np.r_[area.clip(0, 1), 0.5],
    }


def score_quantities(
    predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> dict[str, np.ndarray]:
    """For each metric, its `COLUMNS`. The constant guess is the median for MAE, else the mean."""
    if not len(truth):
        return dict.fromkeys(("mae", "rmse", "r2"), np.full(4, np.nan))
    unit, shares = unit_of(truth), weights / weights.sum()
    errors, truth = predicted / unit - truth / unit, truth / unit
    centered = truth - shares @ truth

    def r2(shares: np.ndarray) -> np.ndarray:
        if not np.ptp(truth):
            return np.full(len(shares), np.nan)
        return 1 - shares @ errors**2 / (shares @ centered**2 - (shares @ centered) ** 2)

    metrics = [_mean_of(np.abs(errors)), _mean_of(errors**2), r2]
    mae, mse, explained = _estimates(metrics, weights, groups)
    return {
        "mae": unit * np.r_[mae.clip(0), shares @ np.abs(truth - quantiles(truth, 0.5, weights))],
        "rmse": unit * np.sqrt(np.r_[mse.clip(0), shares @ centered**2]),
        "r2": np.r_[explained.clip(max=1), 0.0],
    }
