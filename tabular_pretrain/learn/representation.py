"""How much of the pool each held-out row stands for.

Labelled rows are seldom a random sample: chosen ones are the hard cases and the extremes. Teachers
that are judged on those as they come are calibrated for the wrong population.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.stats import ks_2samp
from sklearn.neighbors import NearestNeighbors

# Chance puts two samples further apart than this many of their scales once in a thousand times.
_CRITICAL_DISTANCE = 1.95
_SLACK = 0.03  # the folds' models, which score the held-out rows, are not quite the final one
_N_BINS, _BANDWIDTH = 50, 0.08  # over the pool's ranks, from 0 to 1; smooth for a few hundred rows
_N_PASSES = 3  # after which two traits have settled
_MAX_WEIGHT = 10.0  # so that no few rows decide

Trait = tuple[np.ndarray, np.ndarray]  # a number for each held-out row, and for rows of the pool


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
