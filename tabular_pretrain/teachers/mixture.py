"""Each class as a cloud in the whitened columns, whose shape the pool shows."""

import numpy as np
import torch

from ..modules.mixture import fit_mixture, own_student_ts, shared_gaussians
from ..modules.whitening import whitening_axes
from ..support.deadline import Deadline
from .rows import Rows
from .teacher import Model, Teacher

_MAX_POOL_ROWS, _MAX_LABELED_ROWS, _MAX_COLUMNS = 4000, 5000, 2000


class _CloudTeacher(Teacher):
    has_own_shapes: bool
    n_axes: int
    damping: float
    n_rounds: int
    pool_to_labels: float  # the most that the pool weighs, against the labelled rows
    most_classes: int

    @property
    def is_suitable(self) -> bool:
        n_classes, n_columns = self.lesson.targets.shape[1], self.lesson.rows[:1].plain.shape[1]
        return 1 < n_classes <= self.most_classes and n_columns <= _MAX_COLUMNS

    def fit(self, deadline: Deadline) -> np.ndarray:
        lesson = self.lesson
        pool = torch.from_numpy(lesson.pool[:_MAX_POOL_ROWS].plain)
        labeled = lesson.rows[lesson.sample(np.arange(lesson.n_train), _MAX_LABELED_ROWS)]
        both = torch.cat([torch.from_numpy(labeled.plain), pool])
        self.center = both.mean(0)
        self.axes = whitening_axes(both - self.center, self.n_axes, self.damping)
        self.pool = (pool - self.center) @ self.axes
        return super().fit(deadline)

    def _points(self, rows: Rows) -> torch.Tensor:
        return (torch.from_numpy(rows.plain) - self.center) @ self.axes

    def fit_model(self, train: np.ndarray, deadline: Deadline) -> Model:
        lesson, train = self.lesson, self.lesson.sample(train, _MAX_LABELED_ROWS)
        memberships = torch.from_numpy(lesson.targets[train] * lesson.weights[train, None]).float()
        probabilities = fit_mixture(
            own_student_ts if self.has_own_shapes else shared_gaussians,
            self._points(lesson.rows[train]),
            memberships,
            self.pool,
            min(1, self.pool_to_labels * len(train) / max(len(self.pool), 1)),
            0 if deadline.has_passed else self.n_rounds,
        )
        return lambda rows: lesson.log_of(probabilities(self._points(rows)).numpy(), floor=0.002)


class DiscriminantTeacher(_CloudTeacher):
    has_own_shapes = False
    n_axes, damping, n_rounds, pool_to_labels, most_classes = 200, 0.01, 8, 10, 200


class MixtureTeacher(_CloudTeacher):
    has_own_shapes = True
    n_axes, damping, n_rounds, pool_to_labels, most_classes = 40, 0.001, 4, 3, 50
