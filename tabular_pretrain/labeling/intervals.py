"""Intervals for the mean of unlabelled rows, by prediction-powered inference.

The estimate is the weighted mean prediction of those rows, plus the mean residual of the labelled
ones (Angelopoulos, Bates, Fannjiang, Jordan and Zrnic, 2023). Its error is the difference between
the mean residuals of the two.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from ..model.residuals import Tally
from ..model.summary import SampleSummary
from ..model.targets.statistics import unit_of

FEWEST_LABELS_OF_A_QUANTITY = 20  # with fewer, neither its variance nor its skew is known
# Bonett and Price (2012) add one error in each direction, for a model that has not yet erred.
_UNSEEN_ERRORS = 2


class Unlabeled(NamedTuple):
    """The rows of X that have no label, in each part of the table."""

    counts: np.ndarray  # (n_parts, 1)
    means: np.ndarray  # (n_parts, width): of their predictions
    errors: np.ndarray  # (width,): the standard errors of those means


class MeanEstimates(NamedTuple):
    """The mean label of the unlabelled rows. Each array has the shape (n_parts, width)."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


def estimates(
    summary: SampleSummary, tally: Tally, rows: Unlabeled, confidence: float
) -> MeanEstimates:
    """Return the estimates, given a `tally` of the sample's residuals in the parts of `rows`."""
    predicted, overall, tail = summary.slopes * rows.means, summary.residuals, (1 - confidence) / 2
    centers = predicted + np.where(tally.n_rows > 0, tally.means, overall.means)
    # A part's few labels are drawn towards all the others, by the weight of one row.
    estimate = predicted + (tally.n_rows * tally.means + overall.means) / (tally.n_rows + 1)
    rows = rows._replace(counts=rows.counts.clip(1), errors=summary.slopes * rows.errors)
    if summary.by_class:
        low, high = _share_ends(centers.clip(0, 1), summary, tally, rows, tail)
        estimate = estimate.clip(1e-300)
        estimate = (estimate / estimate.sum(axis=1, keepdims=True)).round(15)
    else:
        low, high = centers + _quantity_margins(summary, tally, rows, tail)
    return MeanEstimates(estimate, np.minimum(low, estimate), np.maximum(high, estimate))


def _share_ends(
    shares: np.ndarray, summary: SampleSummary, tally: Tally, rows: Unlabeled, tail: float
) -> np.ndarray:
    """Return Clopper and Pearson's ends, for as many labels as would be as exact without a model.

    This is the interval of Korn and Graubard (1998) for a survey.
    """
    n_free = (tally.n_groups - 1).clip(1)
    # Lucky weights cannot make the labels worth more than their number.
    truths = summary.truths
    n_in_all = truths.n_effective.clip(max=truths.n_rows.clip(summary.n_labels))
    n_plain = tally.n_rows * n_in_all / truths.n_rows
    n_plain = np.minimum(n_plain, tally.n_effective)
    n_plain = n_plain.clip(1e-9)
    variances = tally.deviations**2 / tally.n_effective.clip(1e-9) * (n_free + 1) / n_free
    variances += _UNSEEN_ERRORS / n_plain**2 + rows.errors**2
    n = np.maximum(shares * (1 - shares) / variances, n_plain)
    n *= (ndtri(tail) / stdtrit(n_free, tail)) ** 2 / (1 + tally.n_rows / rows.counts)
    inside, outside = n * shares, n * (1 - shares)
    low = betaincinv(inside.clip(1e-9), outside + 1, tail)
    high = 1 - betaincinv(outside.clip(1e-9), inside + 1, tail)
    return (np.array([low, high]) * rows.counts).round() / rows.counts  # whole rows have a class


def _quantity_margins(
    summary: SampleSummary, tally: Tally, rows: Unlabeled, tail: float
) -> np.ndarray:
    """Return how far each end lies from the centre: Student's, and further towards a long tail."""
    overall = summary.residuals
    unit, n_free = unit_of(overall.deviations), (tally.n_groups - 1).clip(1)
    variances = (tally.deviations / unit) ** 2 * (n_free + 1) / n_free
    # A few labels can easily miss their part's spread, so it is at least that of all labels.
    is_small = tally.n_groups < FEWEST_LABELS_OF_A_QUANTITY
    variances = np.maximum(variances, is_small * (overall.deviations / unit) ** 2)
    n = tally.n_effective.clip(1) / (1 + tally.n_rows / rows.counts)
    errors = unit * np.sqrt(variances / n + (rows.errors / unit) ** 2)
    t = -stdtrit(n_free, tail)
    # A good model leaves few large residuals to show the tail, so the labels' own skew counts too.
    skews = np.broadcast_arrays(tally.skews, overall.skews, summary.truths.skews) / np.sqrt(n)
    left, right = -skews.min(axis=0), skews.max(axis=0)
    margins = errors * np.array([-halls_quantile(t, left), halls_quantile(t, right)])
    return np.where(tally.n_groups > 1 + 1e-6, margins, np.array([-np.inf, np.inf])[:, None, None])


def halls_quantile(t: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Return the standard errors to add to a mean, given the skewness of that mean (Hall, 1992).

    A sample that lacks the long tail has both a low mean and a low variance, so Student's `t` is
    too few. The short side keeps `t`, since the skewness is itself poorly known.
    """
    # Beyond this skewness the cubic's inverse turns back, and would shorten the interval again.
    skew = np.clip(skew, 1e-6, _skew_of_the_longest(t))
    return 3 / skew * (1 - np.cbrt(1 - skew * (t + skew / 6)))


def _skew_of_the_longest(t: np.ndarray) -> np.ndarray:
    """Return the skewness at which the cube root in `halls_quantile` reaches 0."""
    return np.sqrt(9 * t**2 + 6) - 3 * t
