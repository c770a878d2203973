"""Intervals for the mean of unlabelled rows, by prediction-powered inference."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ..targets.statistics import effective_rows, moments, unit_of
from ..validation.residuals import Sample, Tally

_UNSEEN_ERRORS = 2.0  # Bonett and Price's: a model that has not erred yet will do so
_POOLED_ROWS = 4.0  # as how many of a group's own rows the variance of all groups counts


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


def wilson(shares: np.ndarray, n_rows: np.ndarray, z: float) -> np.ndarray:
    """(2, ...). Without rows it runs from 0 to 1."""
    half = z * np.sqrt(shares * (1 - shares) * n_rows + z**2 / 4)
    return (shares * n_rows + z**2 / 2 + np.array([-half, half])) / (n_rows + z**2)


def _share_ends(
    shares: np.ndarray,
    n_labels: np.ndarray,
    tally: Tally,
    rows: Unlabeled,
    errors: np.ndarray,
    n_free: float,
    confidence: float,
) -> np.ndarray:
    """Wilson's, for as many labels as would be as exact without a model (Korn and Graubard)."""
    shares, n_rows = shares.clip(0, 1), rows.counts.clip(1)[:, None]
    squares = np.hypot(n_labels * tally.deviations**2, _UNSEEN_ERRORS)
    variances = squares / np.maximum(n_labels - 1, 1e-9) + n_labels * errors**2
    z, t = stats.norm.isf((1 - confidence) / 2), stats.t.isf((1 - confidence) / 2, n_free)
    gains = np.maximum(shares * (1 - shares) / variances * (z / t) ** 2, 1)
    ends = wilson(shares, gains * n_labels * n_rows / (n_labels + n_rows), z)
    return (ends * n_rows).round() / n_rows  # a few rows can have only a few shares


def _quantity_ends(
    means: np.ndarray,
    n_labels: np.ndarray,
    tally: Tally,
    rows: Unlabeled,
    errors: np.ndarray,
    n_free: float,
    confidence: float,
    sample: Sample,
) -> np.ndarray:
    """Student's, and longer on the side of the residuals' heavy tail (Johnson's correction)."""
    unit = unit_of(sample.residuals)
    residuals = sample.residuals / unit
    center, pooled = moments(residuals, sample.weights)
    skew = np.average((residuals - center) ** 3, 0, sample.weights) / (pooled**1.5 + 1e-300)
    n_own = np.maximum(n_labels - 1, 0)
    squares = n_labels * (tally.deviations / unit) ** 2 + _POOLED_ROWS * pooled
    n_labels = n_labels.clip(1)  # a group without labels may be off by as much as one row is
    variances = squares / (n_own + _POOLED_ROWS) * (1 / n_labels + 1 / rows.counts.clip(1)[:, None])
    t = stats.t.isf((1 - confidence) / 2, np.minimum(n_own + _POOLED_ROWS, n_free))
    lean = skew * (2 * stats.norm.isf((1 - confidence) / 2) ** 2 + 1) / (6 * np.sqrt(n_labels))
    reach = np.array([np.minimum(lean, 0) - t, np.maximum(lean, 0) + t])
    return means + unit * np.sqrt(variances + (errors / unit) ** 2) * reach


def estimates(sample: Sample, tally: Tally, rows: Unlabeled, confidence: float) -> Estimates:
    """`tally` has the residuals of `sample` in the groups of `rows`."""
    residuals, slopes, counts = sample.residuals, sample.slopes, tally.counts[:, None]
    overall = np.average(residuals, 0, sample.weights)
    direct = slopes * rows.means + np.where(counts > 0, tally.means, overall)
    # A group's few labels are drawn towards all the others, by the weight of one row.
    estimate = slopes * rows.means + (counts * tally.means + overall) / (counts + 1)
    n_effective = sample.n_effective(residuals)
    n_labels, n_free = (
        counts * n_effective / effective_rows(sample.weights),
        max(n_effective - 2, 1),
    )
    parts = direct, n_labels, tally, rows, slopes * rows.errors, n_free, confidence
    if sample.truths.shape[1] == 1:
        low, high = _quantity_ends(*parts, sample)
        if (sample.truths >= 0).all() and (rows.means >= 0).all():
            estimate, low = estimate.clip(0), low.clip(0)
    else:
        low, high = _share_ends(*parts)
        estimate = estimate.clip(1e-300)
        estimate = (estimate / estimate.sum(axis=1, keepdims=True)).round(15)
    return Estimates(estimate, np.minimum(low, estimate), np.maximum(high, estimate))
