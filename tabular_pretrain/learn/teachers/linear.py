"""A linear model on the transformer's features."""

import numpy as np

from ...support.deadline import Deadline
from ..rows import FeatureRows
from .linear_path import best_penalty, fit_linear
from .teacher import Teacher

FLOOR = 1e-5  # lower than other teachers', since its penalty already keeps it modest
_ROWS_PER_SECOND = 1500  # on a slow core


class LinearTeacher(Teacher):
    most_rows = 5000  # more would hardly move a linear model

    def fit(self, deadline: Deadline) -> np.ndarray:
        data, target = self.data, self.target
        n_rows = deadline.affordable(_ROWS_PER_SECOND / target.width**0.5, 400, self.most_rows)
        final = data.sample(data.everything, n_rows)
        splits = [(data.sample(train, n_rows), test) for train, test in data.folds.splits]
        used = np.unique(np.concatenate([final, *(np.r_[pair] for pair in splits)]))
        features = data.rows[used].features
        splits = [(used.searchsorted(train), used.searchsorted(test)) for train, test in splits]
        C, means = best_penalty(
            features, target[used], splits, data.weights[used], deadline.share(0.7)
        )
        self.estimator = fit_linear(
            features[used.searchsorted(final)], target[final], data.weights[final], C
        )
        self.model = self._predict
        return target.scores_of(means, FLOOR)

    def _predict(self, rows: FeatureRows) -> np.ndarray:
        means = self.target.means_by(self.estimator, rows.features.astype(np.float64))
        return self.target.scores_of(means, FLOOR)
