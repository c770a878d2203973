"""Weighting the held-out rows so that they stand for the pool.

Labelled rows are seldom a random sample: chosen ones are the hard cases and the extremes. A blend
that is tuned on them as they come is calibrated for the wrong population. So they are raked, as a
survey's respondents are, on the two things that bear most on a model's error: the prediction, and
the distance to other rows.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.neighbors import NearestNeighbors

from ..model.sample_test import SampleProfile, Verdict, variables_of_rows
from .folds import held_out_rows
from .teachers.teacher import ScoreFunction
from .training_set import TrainingSet

# A smaller pool does not show its distribution, so the rows are not reweighted.
_FEWEST_POOL_ROWS = 100
# The held-out rows are compared with this many of the pool, about twice their usual number.
_N_COMPARED = 1000
# Distances are measured to this many further rows of the pool.
_N_LANDMARKS = 500
_N_NEIGHBORS = 5  # so that one stray row does not make a place seem near
# Each variable is cut into this many bins, at the pool's quantiles.
_N_BINS = 50
# The bins' counts are smoothed over this share of the ranks, which suits a few hundred rows.
_BANDWIDTH = 0.08
# Raking on two variables has converged after this many passes.
_N_PASSES = 3
_MOST_UNPREDICTED = 0.05  # of the held-out rows, for their predictions to be tested
_MOST_WEIGHT = 10.0  # so that no few rows decide

RakingVariable = tuple[np.ndarray, np.ndarray]  # its values in the held-out rows, and in the pool


def held_out_weights(data: TrainingSet, scores: np.ndarray, model: ScoreFunction) -> np.ndarray:
    """Return a weight for each held-out row, given its out-of-fold `scores` and a final `model`.

    They are the user's own weights if the rows are a fair sample of the pool, or if the user has
    said which rows matter, by weights or validation rows.
    """
    folds, pool, target = data.folds, data.pool, data.target
    if folds.has_weights_or_validation or not len(scores) or len(pool) < _FEWEST_POOL_ROWS:
        return folds.weights[folds.held_out]
    n_landmarks = min(_N_LANDMARKS, len(pool) // 3)
    landmarks, compared = pool[:n_landmarks], pool[n_landmarks : n_landmarks + _N_COMPARED]
    of_pool = model(pool[: n_landmarks + _N_COMPARED])
    predicted = (target.expected(target.predictions(each)) for each in (scores, of_pool))
    if compare_with_pool(data, *predicted)[1].is_fair:
        return folds.weights[folds.held_out]
    variables = [(target.error_indicator(scores), target.error_indicator(of_pool[n_landmarks:]))]
    if not target.is_categorical:  # a remote row can have a usual prediction and a large error
        ours, theirs = (
            neighbor_distances(rows.plain, landmarks.plain, _N_NEIGHBORS)
            for rows in (data.labeled[folds.held_out], compared)
        )
        variables.append((ours, theirs))
    labeled_share = folds.n_train / (folds.n_train + len(pool))
    # The labelled rows are a part of the table too, and for that part they need no reweighting.
    return 1 + (1 - labeled_share) * (rake(variables) - 1)


def compare_with_pool(
    data: TrainingSet, of_held_out: np.ndarray, of_pool: np.ndarray
) -> tuple[SampleProfile, Verdict]:
    """Test whether the labelled rows are a fair sample of the pool.

    The arrays are what is predicted for `Folds.held_out`, and for the first rows of the pool.
    Return the profile of the held-out rows, on which every held-out figure rests, and the verdict.
    """
    folds, front_end = data.folds, data.encoder.front_end
    of_pool_rows = variables_of_rows(data.pool[: len(of_pool)], front_end)

    def profile_of(rows: np.ndarray, predicted: np.ndarray) -> SampleProfile:
        return SampleProfile.fit(
            variables_of_rows(data.labeled[rows], front_end),
            predicted,
            folds.weights[rows],
            None if folds.groups is None else folds.groups[rows],
            exempt=data.row_counters,
            may_ignore_weights=bool(np.ptp(folds.weights[rows])),
        )

    held_out, firsts = np.unique(folds.held_out, return_index=True)
    # Rows of a class that their fold lacks get no prediction, which leaves the easier ones.
    if len(held_out_rows(folds.unlearnable)) > _MOST_UNPREDICTED * len(folds.held_out):
        of_held_out = of_held_out[:, :0]
    profile = profile_of(held_out, of_held_out[firsts]) if len(held_out) else None
    # A user's splits, such as those by time, may hold out an unfair part of a fair sample.
    tested = [profile] if profile and not folds.are_given else []
    if not tested or len(data.labeled) > folds.n_train:  # X_val says nothing about X
        tested.append(profile_of(data.train, np.empty((folds.n_train, 0))))
    verdicts = [each.compare(of_pool_rows, of_pool) for each in tested]
    return profile or tested[0], next((x for x in verdicts if not x.is_fair), verdicts[0])


def neighbor_distances(points: np.ndarray, others: np.ndarray, rank: int) -> np.ndarray:
    """Return each point's distance to the `rank`th nearest of the others."""
    search = NearestNeighbors(n_neighbors=min(rank, len(others)), algorithm="brute")
    return search.fit(others).kneighbors(points)[0][:, -1]


def rake(variables: list[RakingVariable]) -> np.ndarray:
    """Return weights with a mean of 1 that give each variable its distribution in the pool."""
    weights = np.ones(len(variables[0][0]))
    for ours, theirs in [_binned(*variable) for variable in variables] * _N_PASSES:
        weights *= _density(theirs)[ours] / _density(ours, weights)[ours]
        weights = np.minimum(weights / weights.mean(), _MOST_WEIGHT)
    return weights / weights.mean()


def _binned(ours: np.ndarray, theirs: np.ndarray) -> RakingVariable:
    edges = np.quantile(theirs, np.arange(1, _N_BINS) / _N_BINS)
    return edges.searchsorted(ours), edges.searchsorted(theirs)


def _density(bins: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    counts = np.bincount(bins, weights, _N_BINS)
    return gaussian_filter1d(counts / counts.sum(), _BANDWIDTH * _N_BINS)
