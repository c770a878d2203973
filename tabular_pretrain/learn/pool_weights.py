"""Weights with which the held-out rows stand for the pool, in what bears on a model's error."""

import numpy as np

from .representation import raked, remoteness
from .teachers.teacher import Model
from .training_set import TrainingSet

_N_COMPARED, _N_LANDMARKS = 1000, 500  # pool rows: twice as many as the usual held-out ones
_FEWEST_POOL_ROWS = 100  # to have a distribution
_N_NEIGHBORS = 5  # so that one stray row does not make a place near


def held_out_weights(data: TrainingSet, scores: np.ndarray, model: Model) -> np.ndarray:
    """For the held-out rows, which were scored `scores`. The user's own come first."""
    folds, pool, target = data.folds, data.pool, data.target
    if folds.names_a_population or not len(scores) or len(pool) < _FEWEST_POOL_ROWS:
        return folds.weights[folds.held_out]
    n_landmarks = min(_N_LANDMARKS, len(pool) // 3)
    landmarks, compared = pool[:n_landmarks], pool[n_landmarks : n_landmarks + _N_COMPARED]
    traits = [(target.trait(scores), target.trait(model(compared)))]
    if not target.is_categorical:  # a remote row can have a usual prediction and a large error
        ours, theirs = (
            remoteness(rows.plain, landmarks.plain, _N_NEIGHBORS)
            for rows in (data.rows[folds.held_out], compared)
        )
        traits.append((ours, theirs))
    labeled_share = folds.n_train / (folds.n_train + len(pool))
    return 1 + (1 - labeled_share) * (raked(traits) - 1)
