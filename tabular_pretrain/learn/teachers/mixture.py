"""Each class as a density in the whitened columns, whose shape the pool shows."""

import numpy as np
import torch

from ...pretrain.layers.blocks import whitening_axes
from ...support.deadline import Deadline
from ..rows import FeatureRows
from .densities import fit_mixture, own_student_ts, shared_gaussians
from .teacher import Model, Teacher

_MAX_POOL_ROWS, _MAX_LABELED_ROWS = 4000, 5000  # enough for a covariance of 200 axes
_MAX_COLUMNS = 2000  # whitening costs their cube


class _DensityTeacher(Teacher):
    has_own_shapes: bool
    n_axes: int  # fewer where each class must estimate a covariance of its own
    damping: float
    n_rounds: int  # of expectation-maximisation; more would drift from the labels
    pool_to_labels: float  # the most that the pool weighs, against the labelled rows
    most_classes: int  # for time

    @property
    def is_suitable(self) -> bool:
        n_classes, n_columns = self.target.width, self.data.n_columns
        is_small = n_classes <= self.most_classes and n_columns <= _MAX_COLUMNS
        return self.target.is_categorical and is_small

    def fit(self, deadline: Deadline) -> np.ndarray:
        data = self.data
        pool = torch.from_numpy(data.pool[:_MAX_POOL_ROWS].plain)
        labeled = data.rows[data.sample(data.everything, _MAX_LABELED_ROWS)]
        both = torch.cat([torch.from_numpy(labeled.plain), pool])
        self.center = both.mean(0)
        self.axes = whitening_axes(both - self.center, self.n_axes, self.damping)
        self.pool = (pool - self.center) @ self.axes
        return super().fit(deadline)

    def _points(self, rows: FeatureRows) -> torch.Tensor:
        return (torch.from_numpy(rows.plain) - self.center) @ self.axes

    def fit_model(self, train: np.ndarray, deadline: Deadline) -> Model:
        data, train = self.data, self.data.sample(train, _MAX_LABELED_ROWS)
        memberships = torch.from_numpy(self.target.means[train] * data.weights[train, None]).float()
        probabilities = fit_mixture(
            own_student_ts if self.has_own_shapes else shared_gaussians,
            self._points(data.rows[train]),
            memberships,
            self.pool,
            min(1, self.pool_to_labels * len(train) / max(len(self.pool), 1)),
            0 if deadline.has_passed else self.n_rounds,
        )
        return lambda rows: self.target.scores_of(
            probabilities(self._points(rows)).numpy(), floor=0.002
        )


class DiscriminantTeacher(_DensityTeacher):
    has_own_shapes = False
    n_axes, damping, n_rounds, pool_to_labels, most_classes = 200, 0.01, 8, 10, 200


class MixtureTeacher(_DensityTeacher):
    has_own_shapes = True
    n_axes, damping, n_rounds, pool_to_labels, most_classes = 40, 0.001, 4, 3, 50
