"""Intervals for the mean of unlabelled rows, by prediction-powered inference."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ..model.residuals import Sample, Tally
from ..model.targets.statistics import effective_rows, moments, unit_of

_UNSEEN_ERRORS = 2.0  # Bonett and Price's: a model that has not erred yet will do so
_POOLED_ROWS = 4.0  # as how many of a group's own rows the variance of all groups counts
# Each fold's model has learned the other folds' labels, so their residuals are not independent.
# That adds about p / n to the variance, for a model with p effective parameters.
_PARAMETERS = 10.0


class Unlabeled(NamedTuple):
    """The rows of X that have no label, by group."""

    counts: np.ndarray  # (n_groups,)
    means: np.ndarray  # (n_groups, width), of their predictions
    errors: np.ndarray  # (width,): the standard errors of those means


class Estimates(NamedTuple):
    """Each is (n_groups, width)."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


class _Spread(NamedTuple):
    """What the width of an interval depends on. Deviations are in `unit`."""

    n_labels: np.ndarray  # (n_groups, 1): effective
    n_rows: np.ndarray  # (n_groups, 1): without a label
    deviations: np.ndarray  # (n_groups, width): of the residuals
    pooled: np.ndarray  # (width,): the same over all groups
    errors: np.ndarray  # (width,): of the predictions' means
    n_free: float
    unit: float


def _share_ends(shares: np.ndarray, spread: _Spread, tail: float) -> np.ndarray:
    """Wilson's, for as many labels as would be as exact without a model (Korn and Graubard)."""
    n_labels, n_rows, shares = spread.n_labels, spread.n_rows, shares.clip(0, 1)
    squares = np.hypot(n_labels * spread.deviations**2, _UNSEEN_ERRORS)
    variances = squares / np.maximum(n_labels - 1, 1e-9) + n_labels * spread.errors**2
    z, t = stats.norm.isf(tail), stats.t.isf(tail, spread.n_free)
    gains = np.maximum(shares * (1 - shares) / variances * (z / t) ** 2, 1)
    n = gains * n_labels * n_rows / (n_labels + n_rows)
    half = z * np.sqrt(shares * (1 - shares) * n + z**2 / 4)
    ends = (shares * n + z**2 / 2 + np.array([-half, half])) / (n + z**2)
    return (ends * n_rows).round() / n_rows  # a few rows can have only a few shares


def _quantity_ends(means: np.ndarray, spread: _Spread, tail: float, skew: float) -> np.ndarray:
    """Student's, and longer on the side of the residuals' heavy tail (Johnson's correction)."""
    n_free = np.maximum(spread.n_labels - 1, 0) + _POOLED_ROWS
    squares = spread.n_labels * spread.deviations**2 + _POOLED_ROWS * spread.pooled**2
    n_labels = spread.n_labels.clip(1)  # a group without any may be off by as much as one row is
    variances = squares / n_free * (1 / n_labels + 1 / spread.n_rows) + spread.errors**2
    t = stats.t.isf(tail, np.minimum(n_free, spread.n_free))
    lean = skew * (2 * stats.norm.isf(tail) ** 2 + 1) / (6 * np.sqrt(n_labels))
    reach = np.array([np.minimum(lean, 0) - t, np.maximum(lean, 0) + t])
    return means + spread.unit * np.sqrt(variances) * reach


def _spread(sample: Sample, tally: Tally, rows: Unlabeled, is_cross_fitted: bool) -> _Spread:
    residuals, unit = sample.residuals, unit_of(sample.truths)
    n_effective = sample.n_effective(residuals)
    alone, pooled = (moments(x / unit, sample.weights)[1] for x in (sample.truths, residuals))
    most = 1 + is_cross_fitted * _PARAMETERS / n_effective
    # A model that is of no use costs nothing.
    growth = np.sqrt((alone / np.maximum(pooled, 1e-300)).clip(1, most))
    return _Spread(
        tally.counts[:, None] * n_effective / effective_rows(sample.weights),
        rows.counts[:, None].clip(1),
        growth * tally.deviations / unit,
        growth * np.sqrt(pooled),
        sample.slopes * rows.errors / unit,
        max(n_effective - 2, 1),
        unit,
    )


def _skew(values: np.ndarray, weights: np.ndarray) -> float:
    values = values / unit_of(values)
    mean, variance = moments(values, weights)
    return float(np.average((values - mean) ** 3, weights=weights) / (variance**1.5 + 1e-300))


def estimates(
    sample: Sample, tally: Tally, rows: Unlabeled, confidence: float, is_cross_fitted: bool
) -> Estimates:
    """`tally` has the residuals of `sample` in the groups of `rows`."""
    residuals, predicted = sample.residuals, sample.slopes * rows.means
    overall, counts = np.average(residuals, 0, sample.weights), tally.counts[:, None]
    direct = predicted + np.where(counts > 0, tally.means, overall)
    # A group's few labels are drawn towards all the others, by the weight of one row.
    estimate = predicted + (counts * tally.means + overall) / (counts + 1)
    spread, tail = _spread(sample, tally, rows, is_cross_fitted), (1 - confidence) / 2
    if sample.truths.shape[1] == 1:
        low, high = _quantity_ends(direct, spread, tail, _skew(residuals[:, 0], sample.weights))
        if (sample.truths >= 0).all() and (rows.means >= 0).all():
            estimate, low = estimate.clip(0), low.clip(0)
    else:
        low, high = _share_ends(direct, spread, tail)
        estimate = estimate.clip(1e-300)
        estimate = (estimate / estimate.sum(axis=1, keepdims=True)).round(15)
    return Estimates(estimate, np.minimum(low, estimate), np.maximum(high, estimate))
