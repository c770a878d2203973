"""How much of the pool each held-out row stands for.

Labelled rows are seldom a random sample: chosen ones are the hard cases and the extremes. Teachers
that are judged on those as they come are calibrated for the wrong population.
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.stats import ks_2samp
from sklearn.neighbors import NearestNeighbors

from ..teachers import Lesson
from ..teachers.rows import Rows

_N_COMPARED, _N_LANDMARKS, _FEWEST_POOL_ROWS = 1000, 500, 100
# Chance puts two samples further apart than this many of their scales once in a thousand times.
_CRITICAL_DISTANCE = 1.95
_SLACK = 0.03  # the folds' models, which score the held-out rows, are not quite the final one
_N_BINS, _BANDWIDTH = 50, 0.08  # over the pool's ranks, from 0 to 1
_N_PASSES, _MAX_WEIGHT = 3, 10.0

Trait = tuple[np.ndarray, np.ndarray]  # a number for each held-out row, and for rows of the pool


def held_out_weights(
    lesson: Lesson, scores: np.ndarray, model: Callable[[Rows], np.ndarray]
) -> np.ndarray:
    """The weights with which the held-out rows, scored `scores`, resemble all rows.

    They are the user's, if the user has named a population by weights or by validation rows.
    """
    given, pool = lesson.weights[lesson.held_out], lesson.pool
    is_named = np.ptp(lesson.weights) or len(lesson.rows) > lesson.n_train
    if is_named or not len(given) or len(pool) < _FEWEST_POOL_ROWS:
        return given
    n_landmarks = min(_N_LANDMARKS, len(pool) // 3)
    landmarks, compared = pool[:n_landmarks], pool[n_landmarks : n_landmarks + _N_COMPARED]
    traits = [(_answer(scores), _answer(model(compared)))]
    if not lesson.has_classes:  # a remote row can have a usual prediction and a large error
        held_out = lesson.rows[lesson.held_out]
        traits.append(
            (
                remoteness(held_out.plain, landmarks.plain, 5),
                remoteness(compared.plain, landmarks.plain, 5),
            )
        )
    labeled_share = lesson.n_train / (lesson.n_train + len(pool))
    return 1 + (1 - labeled_share) * (raked(traits) - 1)


def _answer(scores: np.ndarray) -> np.ndarray:
    """The quantity, the log odds of two classes, or the lead of the likeliest among more."""
    if scores.shape[1] == 1:
        return scores[:, 0]
    return np.diff(scores if scores.shape[1] == 2 else np.sort(scores)[:, -2:])[:, 0]


def remoteness(points: np.ndarray, others: np.ndarray, rank: int) -> np.ndarray:
    """Each point's distance to the `rank`th nearest of the others."""
    search = NearestNeighbors(n_neighbors=min(rank, len(others)), algorithm="brute")
    return search.fit(others).kneighbors(points)[0][:, -1]


def raked(traits: list[Trait]) -> np.ndarray:
    """Weights of mean 1 that give each trait the pool's spread. All are 1 if none differs."""
    weights = np.ones(len(traits[0][0]))
    differing = [_bins(*trait) for trait in traits if _differs(*trait)]
    for ours, theirs in differing * _N_PASSES:
        weights *= _density(theirs)[ours] / _density(ours, weights)[ours]
        weights = np.minimum(weights / weights.mean(), _MAX_WEIGHT)
    return weights / weights.mean()


def _differs(ours: np.ndarray, theirs: np.ndarray) -> bool:
    # Rows that repeat get one answer from the final model, but several from the folds'.
    _, counts = np.unique(theirs, return_counts=True)
    allowed = _CRITICAL_DISTANCE * np.sqrt(1 / len(ours) + 1 / len(theirs)) + _SLACK
    return ks_2samp(ours, theirs, method="asymp").statistic > allowed + counts.max() / len(theirs)


def _bins(ours: np.ndarray, theirs: np.ndarray) -> Trait:
    edges = np.quantile(theirs, np.arange(1, _N_BINS) / _N_BINS)
    return edges.searchsorted(ours), edges.searchsorted(theirs)


def _density(bins: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    counts = np.bincount(bins, weights, _N_BINS)
    return gaussian_filter1d(counts / counts.sum(), _BANDWIDTH * _N_BINS)
