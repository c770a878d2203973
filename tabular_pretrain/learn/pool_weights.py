"""Weighting the held-out rows so that they stand for the pool.

Labelled rows are seldom a random sample: chosen ones are the hard cases and the extremes. A blend
that is tuned on them as they come is calibrated for the wrong population. So they are raked, as a
survey's respondents are, on the two things that bear most on a model's error: the prediction, and
the distance to other rows.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.stats import ks_2samp
from sklearn.neighbors import NearestNeighbors

from .teachers.teacher import ScoreFunction
from .training_set import TrainingSet

_FEWEST_POOL_ROWS = 100  # to have a distribution
_N_COMPARED = 1000  # rows of the pool, which is about twice the usual number of held-out ones
_N_LANDMARKS = 500  # further rows of the pool, to which distances are measured
_N_NEIGHBORS = 5  # so that one stray row does not make a place seem near
_CRITICAL_DISTANCE = 1.95  # of the Kolmogorov-Smirnov test, at a level of 0.001
_SLACK = 0.03  # the folds' models, which score the held-out rows, are not quite the final one
_N_BINS = 50  # of the pool's ranks
_BANDWIDTH = 0.08  # over ranks from 0 to 1, which gives a smooth density for a few hundred rows
_N_PASSES = 3  # after which the weights for two variables have settled
_MOST_WEIGHT = 10.0  # so that no few rows decide

Variable = tuple[np.ndarray, np.ndarray]  # its values in the held-out rows, and in the pool


def held_out_weights(data: TrainingSet, scores: np.ndarray, model: ScoreFunction) -> np.ndarray:
    """Return a weight for each held-out row, given its out-of-fold `scores` and a final `model`.

    If the user has given weights or validation rows, those say which rows matter instead.
    """
    folds, pool, target = data.folds, data.pool, data.target
    if folds.names_a_population or not len(scores) or len(pool) < _FEWEST_POOL_ROWS:
        return folds.weights[folds.held_out]
    n_landmarks = min(_N_LANDMARKS, len(pool) // 3)
    landmarks, compared = pool[:n_landmarks], pool[n_landmarks : n_landmarks + _N_COMPARED]
    variables = [(target.error_indicator(scores), target.error_indicator(model(compared)))]
    if not target.is_categorical:  # a remote row can have a usual prediction and a large error
        ours, theirs = (
            neighbor_distances(rows.plain, landmarks.plain, _N_NEIGHBORS)
            for rows in (data.labeled[folds.held_out], compared)
        )
        variables.append((ours, theirs))
    labeled_share = folds.n_train / (folds.n_train + len(pool))
    return 1 + (1 - labeled_share) * (rake(variables) - 1)


def neighbor_distances(points: np.ndarray, others: np.ndarray, rank: int) -> np.ndarray:
    """Return each point's distance to the `rank`th nearest of the others."""
    search = NearestNeighbors(n_neighbors=min(rank, len(others)), algorithm="brute")
    return search.fit(others).kneighbors(points)[0][:, -1]


def rake(variables: list[Variable]) -> np.ndarray:
    """Return weights with a mean of 1 that give each variable its distribution in the pool.

    They are all 1 if no variable differs by more than chance.
    """
    weights = np.ones(len(variables[0][0]))
    differing = [_binned(*variable) for variable in variables if _differs(*variable)]
    for ours, theirs in differing * _N_PASSES:
        weights *= _density(theirs)[ours] / _density(ours, weights)[ours]
        weights = np.minimum(weights / weights.mean(), _MOST_WEIGHT)
    return weights / weights.mean()


def _differs(ours: np.ndarray, theirs: np.ndarray) -> bool:
    # Rows that repeat get one answer from the final model, but several from the folds' models.
    _, counts = np.unique(theirs, return_counts=True)
    allowed = _CRITICAL_DISTANCE * np.sqrt(1 / len(ours) + 1 / len(theirs)) + _SLACK
    return ks_2samp(ours, theirs, method="asymp").statistic > allowed + counts.max() / len(theirs)


def _binned(ours: np.ndarray, theirs: np.ndarray) -> Variable:
    edges = np.quantile(theirs, np.arange(1, _N_BINS) / _N_BINS)
    return edges.searchsorted(ours), edges.searchsorted(theirs)


def _density(bins: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    counts = np.bincount(bins, weights, _N_BINS)
    return gaussian_filter1d(counts / counts.sum(), _BANDWIDTH * _N_BINS)
