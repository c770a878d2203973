"""Scores of held-out predictions, with 95% intervals.

A metric maps weightings of the rows, (n_draws, n) with rows that sum to 1, to (n_draws,).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .statistics import effective_rows, quantiles, unit_of

COLUMNS = ("score", "low", "high", "constant_guess")
LEAST_PROBABILITY = 1e-4  # for a class that was ruled out, so that one row cannot decide
_N_DRAWS, _N_AT_ONCE = 300, 50  # the ends then vary by a tenth of a deviation; in bounded memory
_Z = 1.96  # for 95%
_WIDENING = 1.5  # Nadeau and Bengio's, for five folds whose models share training rows
# An error may come three times as often as once in all the rows, and be missed; a sure one costs 4.
_NATS_OF_UNSEEN_ERRORS = 3 * 4.0

Metric = Callable[[np.ndarray], np.ndarray]


class ScoringRows(NamedTuple):
    """How the held-out rows count. Each array has an entry for each of them."""

    weights: np.ndarray
    groups: np.ndarray  # which are drawn as one
    judges: np.ndarray  # the same number for the rows that one model predicted
    n_copies: float = 1.0  # how many rows say no more than one does

    @classmethod
    def of(cls, weights: np.ndarray) -> "ScoringRows":
        """For independent rows and one model."""
        return cls(weights, np.arange(len(weights)), np.zeros(len(weights), int))

    def n_effective(self, rows: np.ndarray | slice = slice(None)) -> float:
        return max(effective_rows(self.weights[rows]) / self.n_copies, 1.0)


def _mean_of(values: np.ndarray) -> Metric:
    return lambda shares: shares @ values


def area_under_roc(scores: np.ndarray, is_positive: np.ndarray, judges: np.ndarray) -> Metric:
    """The chance that a positive row scores above a negative one, with ties as halves.

    Only rows of one judge are compared: the fold that holds a rare class out has the lowest prior.
    """
    pairs, ranks = np.unique(np.c_[judges, scores], axis=0, return_inverse=True)
    _, firsts, judge = np.unique(pairs[:, 0], return_index=True, return_inverse=True)
    places = np.arange(len(scores)), ranks.ravel()
    of_positives = sparse.csr_array((is_positive * 1.0, places))
    of_negatives = sparse.csr_array((~is_positive * 1.0, places))

    def area(shares: np.ndarray) -> np.ndarray:
        positive, negative = shares @ of_positives, shares @ of_negatives
        below = negative.cumsum(axis=1) - negative
        beaten = below - below[:, firsts[judge]] + negative / 2
        compared = np.add.reduceat(negative, firsts, axis=1)[:, judge]
        return (positive * beaten).sum(axis=1) / (positive * compared).sum(axis=1)

    return area


def _estimates(metrics: list[Metric], evidence: ScoringRows) -> np.ndarray:
    """(n_metrics, 3): each score, and its interval by the Bayesian bootstrap of rows or groups."""
    rng, weights, units = np.random.default_rng(0), evidence.weights, evidence.groups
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


def at_most(values: np.ndarray) -> float:
    """The upper end of their mean's interval."""
    return float(values.mean() + _Z * values.std() / len(values) ** 0.5)


def wilson(share: float, n_rows: float) -> tuple[float, float]:
    """Unlike a bootstrap, it leaves room for errors where the rows showed none."""
    middle = (share * n_rows + _Z**2 / 2) / (n_rows + _Z**2)
    half = _Z * np.sqrt(max(share * (1 - share), 0) * n_rows + _Z**2 / 4) / (n_rows + _Z**2)
    return middle - half, middle + half


def newcombe(area: float, sizes: np.ndarray) -> tuple[float, float]:
    """Wilson's idea for a mean of ROC areas: those from which `area` is within chance.

    `sizes` is (n_areas, 2), the positive and negative rows. A bootstrap of two or three positives
    shows nothing of the others.
    """
    true = np.linspace(0, 1, 2001)[:, None]
    ties = (sizes.mean(axis=1) - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    variances = (true * (1 - true) * (1 + ties) / sizes.prod(axis=1)).mean(axis=1) / len(sizes)
    within = np.r_[area, true[np.square(true[:, 0] - area) <= _Z**2 * variances, 0]]
    return within.min(), within.max()


def _widened(estimate: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.r_[estimate[0], min(ends[0], estimate[1]), max(ends[1], estimate[2])].clip(0, 1)


def _roc_auc(probabilities: np.ndarray, classes: np.ndarray, evidence: ScoringRows) -> np.ndarray:
    """The mean over the classes that some judge could compare with others."""
    present = np.unique(classes[classes >= 0])
    present = present[1:] if probabilities.shape[1] == 2 else present
    # Where no fold holds two classes, as in leave-one-out, only rows of different ones compare.
    for judges in (evidence.judges, np.zeros(len(classes), int)):
        compared = [
            each
            for each in present
            if np.isin(judges[classes == each], judges[classes != each]).any()
        ]
        if compared:
            break
    else:
        return np.full(3, np.nan)
    areas = [area_under_roc(probabilities[:, each], classes == each, judges) for each in compared]
    (area,) = _estimates([lambda shares: np.mean([x(shares) for x in areas], axis=0)], evidence)
    sides = [(classes == each, classes != each) for each in compared]
    sizes = np.array([[*map(evidence.n_effective, pair)] for pair in sides])
    return _widened(area, newcombe(area[0], sizes))


def score_classes(
    probabilities: np.ndarray, classes: np.ndarray, evidence: ScoringRows
) -> dict[str, np.ndarray]:
    """For each metric, its `COLUMNS`. The class -1 is one that has no probability."""
    if not len(classes):
        return dict.fromkeys(("accuracy", "log_loss", "roc_auc"), np.full(4, np.nan))
    of_truth = probabilities[np.arange(len(classes)), classes] * (classes >= 0)
    losses = -np.log(np.where(of_truth > 0, of_truth.clip(1e-15), LEAST_PROBABILITY))
    is_right = probabilities.argmax(axis=1) == classes
    accuracy, loss = _estimates([_mean_of(is_right), _mean_of(losses)], evidence)
    accuracy = _widened(accuracy, wilson(accuracy[0], evidence.n_effective()))
    loss[2] = max(loss[2], loss[0] + _NATS_OF_UNSEEN_ERRORS / evidence.n_effective())
    totals = np.bincount(np.unique(classes, return_inverse=True)[1], evidence.weights)
    shares = totals / totals.sum()
    return {
        "accuracy": np.r_[accuracy, shares.max()],
        "log_loss": np.r_[loss.clip(0), -shares @ np.log(shares)],
        "roc_auc": np.r_[_roc_auc(probabilities, classes, evidence), 0.5],
    }


def score_quantities(
    predicted: np.ndarray, truth: np.ndarray, evidence: ScoringRows
) -> dict[str, np.ndarray]:
    """For each metric, its `COLUMNS`. The constant guess is the median for MAE, else the mean."""
    if not len(truth):
        return dict.fromkeys(("mae", "rmse", "r2"), np.full(4, np.nan))
    weights = evidence.weights
    unit, shares = unit_of(truth), weights / weights.sum()
    errors, truth = predicted / unit - truth / unit, truth / unit
    centered = truth - shares @ truth

    def r2(shares: np.ndarray) -> np.ndarray:
        if not np.ptp(truth):
            return np.full(len(shares), np.nan)
        return 1 - shares @ errors**2 / (shares @ centered**2 - (shares @ centered) ** 2)

    metrics = [_mean_of(np.abs(errors)), _mean_of(errors**2), r2]
    mae, mse, explained = _estimates(metrics, evidence)
    return {
        "mae": unit * np.r_[mae.clip(0), shares @ np.abs(truth - quantiles(truth, 0.5, weights))],
        "rmse": unit * np.sqrt(np.r_[mse.clip(0), shares @ centered**2]),
        "r2": np.r_[explained.clip(max=1), 0.0],
    }
