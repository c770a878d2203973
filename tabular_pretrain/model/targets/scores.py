"""The metrics of `held_out_scores_`, with their 95% intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from .statistics import effective_rows, quantiles, unit_of

COLUMNS = ("score", "low", "high", "constant_guess")
LEAST_PROBABILITY = 1e-4  # for a class that was ruled out, so that one row cannot decide
# With this many bootstrap samples, an interval's ends vary by a tenth of a deviation.
_N_DRAWS = 300
_N_DRAWS_AT_ONCE = 50  # bounds the memory
_Z = 1.96  # for 95%
_FOLD_CORRECTION = 1.5  # Nadeau and Bengio's, for five folds whose models share training rows
# By the rule of three, an error that no row shows may still come three times in as many rows. A
# confident error costs about 4 nats.
_NATS_OF_UNSEEN_ERRORS = 3 * 4.0

# At most this many folds are compared. More would each be too noisy, so neighbours are joined.
_MOST_FOLDS = 10
_N_PERMUTATIONS = 200
_FALSE_ALARM_RATE = 0.02  # how often folds that were drawn at random are taken to differ
_FEWEST_DEGREES_OF_FREEDOM = 2  # with one, Student's t is 12.7 and the interval says nothing

# Maps weightings of the rows, (n_draws, n), each of which sums to 1, to scores, (n_draws,).
Metric = Callable[[np.ndarray], np.ndarray]


class ScoringRows(NamedTuple):
    """How the held-out rows count in a score. Each array has shape (n,).

    Attributes
    ----------
    groups : int array
        The bootstrap draws the rows of a group together.
    models : int array
        The rows that one model predicted have the same number.
    n_copies : float
        How many rows, on average, are copies of one another and say no more than one does.
    folds : int array or None
        The split that held each row out, if the user gave the splits. They may differ by more than
        chance, as periods of time do.
    """

    weights: np.ndarray
    groups: np.ndarray
    models: np.ndarray
    n_copies: float = 1.0
    folds: np.ndarray | None = None

    def n_effective(self, rows: np.ndarray | slice = slice(None)) -> float:
        """Return how many distinct rows of equal weight some of these rows are worth."""
        return max(effective_rows(self.weights[rows]) / self.n_copies, 1.0)


def _mean_of(values: np.ndarray) -> Metric:
    return lambda shares: shares @ values


def _differing_folds(losses: np.ndarray, rows: ScoringRows) -> np.ndarray:
    """Return each fold's weighting of the rows, (n_folds, n), or none if the folds are alike.

    They differ if their mean `losses` vary more than when the groups are dealt to folds at random.
    """
    alike = np.empty((0, len(losses)))
    if rows.folds is None:
        return alike
    folds = np.unique(rows.folds, return_inverse=True)[1]
    n_folds = min(folds.max() + 1, _MOST_FOLDS)
    folds = folds * n_folds // (folds.max() + 1)
    # A group that spans several folds, as a customer does over time, is dealt in those parts.
    _, firsts, parts = np.unique(
        rows.groups * n_folds + folds, return_index=True, return_inverse=True
    )
    weights = np.bincount(parts, rows.weights)
    totals = np.bincount(parts, rows.weights * (losses - np.average(losses, 0, rows.weights)))

    def variation(dealt: np.ndarray) -> float:
        return float((np.bincount(dealt, totals) ** 2 / np.bincount(dealt, weights)).sum())

    rng = np.random.default_rng(0)
    by_chance = [variation(rng.permutation(folds[firsts])) for _ in range(_N_PERMUTATIONS)]
    highest_by_chance = np.quantile(by_chance, 1 - _FALSE_ALARM_RATE, method="higher")
    if n_folds < 2 or variation(folds[firsts]) <= highest_by_chance * (1 + 1e-9):
        return alike
    shares = rows.weights * (folds == np.arange(n_folds)[:, None])
    return shares / shares.sum(axis=1, keepdims=True)


def _margin_for_a_new_fold(metric: Metric, folds: np.ndarray) -> float:
    """Return the half-width of Student's prediction interval for the score of one more fold."""
    if not len(folds):
        return 0.0
    with np.errstate(divide="ignore", invalid="ignore"):  # a fold of one class has no ROC area
        scores = metric(folds)
    if (n_folds := len(scores := scores[np.isfinite(scores)])) < 2:
        return 0.0
    t = stdtrit(max(n_folds - 1, _FEWEST_DEGREES_OF_FREEDOM), 0.975)
    return float(t * scores.std(ddof=1) * (1 + 1 / n_folds) ** 0.5)


def _estimates(metrics: list[Metric], rows: ScoringRows, folds: np.ndarray) -> np.ndarray:
    """Return each metric's score and the ends of its interval, of shape (n_metrics, 3).

    The interval comes from the Bayesian bootstrap of the groups. If `_differing_folds` has found
    `folds`, it also holds the score that one more such fold may have.
    """
    rng, weights, groups = np.random.default_rng(0), rows.weights, rows.groups
    drawn = []
    for _ in range(_N_DRAWS // _N_DRAWS_AT_ONCE):
        shares = weights * rng.exponential(size=(_N_DRAWS_AT_ONCE, groups.max() + 1))[:, groups]
        shares /= shares.sum(axis=1, keepdims=True)
        drawn.append([metric(shares) for metric in metrics])
    scores = np.array([metric(weights[None] / weights.sum())[0] for metric in metrics])
    low, high = np.quantile(np.hstack(drawn), [0.025, 0.975], axis=1)
    margins = np.array([_margin_for_a_new_fold(metric, folds) for metric in metrics])
    below = np.maximum(_FOLD_CORRECTION * (scores - low), margins)
    above = np.maximum(_FOLD_CORRECTION * (high - scores), margins)
    return np.c_[scores, scores - below, scores + above]


def area_under_roc(scores: np.ndarray, is_positive: np.ndarray, models: np.ndarray) -> Metric:
    """Return the metric that is the chance of a positive row scoring above a negative one.

    A tie counts as half. Only rows of the same model are compared, because the model whose fold
    holds out the rows of a rare class has learned the lowest prior for it.
    """
    pairs, ranks = np.unique(np.c_[models, scores], axis=0, return_inverse=True)
    _, firsts, model = np.unique(pairs[:, 0], return_index=True, return_inverse=True)
    places = np.arange(len(scores)), ranks.ravel()
    of_positives = sparse.csr_array((is_positive * 1.0, places))
    of_negatives = sparse.csr_array((~is_positive * 1.0, places))

    def area(shares: np.ndarray) -> np.ndarray:
        positive, negative = shares @ of_positives, shares @ of_negatives
        below = negative.cumsum(axis=1) - negative
        beaten = below - below[:, firsts[model]] + negative / 2
        compared = np.add.reduceat(negative, firsts, axis=1)[:, model]
        return (positive * beaten).sum(axis=1) / (positive * compared).sum(axis=1)

    return area


def average_precision(scores: np.ndarray, is_positive: np.ndarray) -> Metric:
    """Return the metric that is the precision at each positive row's score, averaged over them."""
    levels = np.unique(scores[is_positive])
    # Each row counts at the highest level that it reaches. A last column holds those below all.
    places = np.arange(len(scores)), len(levels) - levels.searchsorted(scores, "right")
    of_rows = sparse.csr_array((np.ones(len(scores)), places))
    of_positives = sparse.csr_array((is_positive * 1.0, places))

    def mean(shares: np.ndarray) -> np.ndarray:
        found, flagged = shares @ of_positives, (shares @ of_rows).cumsum(axis=1)
        precisions = found.cumsum(axis=1) / np.where(flagged > 0, flagged, 1)
        return (found * precisions).sum(axis=1) / found.sum(axis=1)

    return mean


def upper_bound_of_mean(values: np.ndarray) -> float:
    """Return the upper end of the 95% interval of the values' mean."""
    return float(values.mean() + _Z * values.std() / len(values) ** 0.5)


def wilson(share: float, n_rows: float) -> tuple[float, float]:
    """Return Wilson's interval, which leaves room for errors even if the rows showed none."""
    middle = (share * n_rows + _Z**2 / 2) / (n_rows + _Z**2)
    half = _Z * np.sqrt(max(share * (1 - share), 0) * n_rows + _Z**2 / 4) / (n_rows + _Z**2)
    return middle - half, middle + half


def newcombe(area: float, sizes: np.ndarray) -> tuple[float, float]:
    """Return Newcombe's interval for a mean of ROC areas: all true areas that could give `area`.

    `sizes`, (n_areas, 2), counts the positive and the negative rows. It is needed for a class of
    two or three rows, whose bootstrap shows nothing of how other such rows would score.
    """
    true = np.linspace(0, 1, 2001)[:, None]
    ties = (sizes.mean(axis=1) - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    variances = (true * (1 - true) * (1 + ties) / sizes.prod(axis=1)).mean(axis=1) / len(sizes)
    within = np.r_[area, true[np.square(true[:, 0] - area) <= _Z**2 * variances, 0]]
    return within.min(), within.max()


def _widened(estimate: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    """Return a share and its interval, which is extended to `ends`."""
    return np.r_[estimate[0], min(ends[0], estimate[1]), max(ends[1], estimate[2])].clip(0, 1)


def _roc_auc(
    probabilities: np.ndarray, classes: np.ndarray, rows: ScoringRows, folds: np.ndarray
) -> np.ndarray:
    """Return the one-vs-rest ROC area and its interval, over the classes that can be compared."""
    present = np.unique(classes[classes >= 0])
    present = present[1:] if probabilities.shape[1] == 2 else present
    # Where no fold holds two classes, as in leave-one-out, only rows of different ones compare.
    for models in (rows.models, np.zeros(len(classes), int)):
        compared = [
            each
            for each in present
            if np.isin(models[classes == each], models[classes != each]).any()
        ]
        if compared:
            break
    else:
        return np.full(3, np.nan)
    areas = [area_under_roc(probabilities[:, each], classes == each, models) for each in compared]
    (area,) = _estimates([lambda shares: np.mean([x(shares) for x in areas], axis=0)], rows, folds)
    sides = [(classes == each, classes != each) for each in compared]
    sizes = np.array([[*map(rows.n_effective, pair)] for pair in sides])
    return _widened(area, newcombe(area[0], sizes))


def _average_precision(
    probabilities: np.ndarray, classes: np.ndarray, rows: ScoringRows, folds: np.ndarray
) -> np.ndarray:
    """Return the `COLUMNS` of the rarer of two classes, or their mean over more classes.

    The folds are pooled, since a fold with few rows of a class would overstate it. The interval
    holds the binomial one of Boyd, Eng and Page (2013), which does not collapse for so few rows.
    """
    present = np.unique(classes[classes >= 0])
    if len(present) < 2:
        return np.full(4, np.nan)
    shares = np.array([np.average(classes == each, weights=rows.weights) for each in present])
    if probabilities.shape[1] == 2:
        rarer = [int(shares[1] <= shares[0])]
        present, shares = present[rarer], shares[rarer]
    means = [average_precision(probabilities[:, each], classes == each) for each in present]
    (mean,) = _estimates([lambda drawn: np.mean([x(drawn) for x in means], axis=0)], rows, folds)
    n_rows = len(present) ** 2 / sum(1 / rows.n_effective(classes == each) for each in present)
    return np.r_[_widened(mean, wilson(mean[0], n_rows)), shares.mean()]


def score_classes(
    probabilities: np.ndarray, classes: np.ndarray, rows: ScoringRows
) -> dict[str, np.ndarray]:
    """Return each metric's `COLUMNS`. The class -1 is one that the model does not know."""
    if not len(classes):
        names = "accuracy", "log_loss", "roc_auc", "average_precision"
        return dict.fromkeys(names, np.full(4, np.nan))
    of_truth = probabilities[np.arange(len(classes)), classes] * (classes >= 0)
    losses = -np.log(np.where(of_truth > 0, of_truth.clip(1e-15), LEAST_PROBABILITY))
    is_right = probabilities.argmax(axis=1) == classes
    folds = _differing_folds(losses, rows)
    accuracy, loss = _estimates([_mean_of(is_right), _mean_of(losses)], rows, folds)
    accuracy = _widened(accuracy, wilson(accuracy[0], rows.n_effective()))
    loss[2] = max(loss[2], loss[0] + _NATS_OF_UNSEEN_ERRORS / rows.n_effective())
    totals = np.bincount(np.unique(classes, return_inverse=True)[1], rows.weights)
    shares = totals / totals.sum()
    return {
        "accuracy": np.r_[accuracy, shares.max()],
        "log_loss": np.r_[loss.clip(0), -shares @ np.log(shares)],
        "roc_auc": np.r_[_roc_auc(probabilities, classes, rows, folds), 0.5],
        "average_precision": _average_precision(probabilities, classes, rows, folds),
    }


def score_quantities(
    predicted: np.ndarray, truth: np.ndarray, rows: ScoringRows
) -> dict[str, np.ndarray]:
    """Return each metric's `COLUMNS`. The constant guess is the mean, or for MAE the median."""
    if not len(truth):
        return dict.fromkeys(("mae", "rmse", "r2"), np.full(4, np.nan))
    weights = rows.weights
    unit, shares = unit_of(truth), weights / weights.sum()
    errors, truth = predicted / unit - truth / unit, truth / unit
    centered = truth - shares @ truth

    def r2(shares: np.ndarray) -> np.ndarray:
        if not np.ptp(truth):
            return np.full(len(shares), np.nan)
        return 1 - shares @ errors**2 / (shares @ centered**2 - (shares @ centered) ** 2)

    metrics = [_mean_of(np.abs(errors)), _mean_of(errors**2), r2]
    mae, mse, explained = _estimates(metrics, rows, _differing_folds(np.abs(errors), rows))
    return {
        "mae": unit * np.r_[mae.clip(0), shares @ np.abs(truth - quantiles(truth, 0.5, weights))],
        "rmse": unit * np.sqrt(np.r_[mse.clip(0), shares @ centered**2]),
        "r2": np.r_[explained.clip(max=1), 0.0],
    }
