"""Choosing the scale on which the teachers learn a target."""

from dataclasses import replace

import numpy as np

from ..support.deadline import Deadline
from .pool_weights import held_out_weights
from .teachers.linear import LinearTeacher
from .training_set import TrainingSet

_MOST_ROWS = 1000  # enough to see a skew


def on_best_scale(data: TrainingSet, deadline: Deadline) -> TrainingSet:
    """The one on which a linear model best predicts the held-out labels themselves."""
    held_out = data.folds.held_out
    targets = data.target.candidates(data.folds.n_train, data.weights)
    weights, least, best = None, np.inf, replace(data, target=targets[0])
    for target in targets if len(held_out) and len(targets) > 1 else ():
        teacher = LinearTeacher(replace(data, target=target))
        teacher.most_rows = _MOST_ROWS
        with data.limited_threads():
            scores = teacher.fit(deadline.share(0.4))
            if weights is None:
                weights = held_out_weights(teacher.data, scores, teacher.model)
        if (cost := target[held_out].cost(scores, weights)) >= least:
            break
        least, best = cost, teacher.data
        if deadline.has_passed:
            break
    return best
