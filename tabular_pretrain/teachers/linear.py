"""A linear model on the transformer's features."""

import numpy as np

from ..support.deadline import Deadline
from .linear_path import LinearPath
from .rows import Rows
from .teacher import Teacher

_MAX_ROWS, _ROWS_PER_SECOND = 5000, 1500


class LinearTeacher(Teacher):
    def fit(self, deadline: Deadline) -> np.ndarray:
        lesson = self.lesson
        width = lesson.targets.shape[1]
        n_rows = deadline.affordable(_ROWS_PER_SECOND / width**0.5, 400, _MAX_ROWS)
        final = lesson.sample(np.arange(lesson.n_train), n_rows)
        splits = [(lesson.sample(train, n_rows), test) for train, test in lesson.splits]
        used = np.unique(np.concatenate([final, *(np.r_[pair] for pair in splits)]))
        self.path = LinearPath(width if lesson.has_classes else 0)
        held_out = self.path.fit_and_hold_out(
            lesson.rows[used].features,
            lesson.y[used],
            [(used.searchsorted(train), used.searchsorted(test)) for train, test in splits],
            weights=lesson.weights[used],
            final=used.searchsorted(final),
            deadline=deadline,
        )
        self.model = self._predict
        return self._scores(held_out)

    def _predict(self, rows: Rows) -> np.ndarray:
        return self._scores(self.path.predict(rows.features))

    def _scores(self, predicted: np.ndarray) -> np.ndarray:
        return self.lesson.log_of(predicted, floor=1e-5) if self.lesson.has_classes else predicted
