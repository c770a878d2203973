"""Generative teachers, which model each class as a density whose shape the pool shows."""

import numpy as np
import torch

from ...pretrain.layers.blocks import whitening_axes
from ..training_set import FeatureRows
from .densities import fit_mixture, fit_shared_gaussians, fit_t_distributions
from .teacher import ScoreFunction, Teacher

_MOST_POOL_ROWS = 4000  # enough for a covariance of 200 axes
_MOST_LABELED_ROWS = 5000
_MOST_COLUMNS = 2000  # whitening costs their cube


class _DensityTeacher(Teacher):
    """A teacher that fits each class's density on the whitened columns, with help from the pool.

    Attributes
    ----------
    has_own_shapes : bool
        Whether each class has a covariance of its own.
    n_axes, damping : int and float
        The arguments of `whitening_axes`. A covariance for each class allows fewer axes.
    n_rounds : int
        The rounds of expectation-maximisation. More would drift away from the labels.
    pool_to_labels : float
        The most that the pool weighs, as a multiple of the labelled rows.
    most_classes : int
        The most classes that it takes on, since more would be too slow.
    """

    has_own_shapes: bool
    n_axes: int
    damping: float
    n_rounds: int
    pool_to_labels: float
    most_classes: int

    @property
    def is_suitable(self) -> bool:
        n_classes, n_columns = self.target.width, self.data.n_plain_columns
        is_small = n_classes <= self.most_classes and n_columns <= _MOST_COLUMNS
        return self.target.is_categorical and is_small

    def fit(self) -> np.ndarray:
        data = self.data
        pool = torch.from_numpy(data.pool[:_MOST_POOL_ROWS].plain)
        labeled = data.labeled[data.sample(data.train, _MOST_LABELED_ROWS)]
        both = torch.cat([torch.from_numpy(labeled.plain), pool])
        self.center = both.mean(0)
        self.axes = whitening_axes(both - self.center, self.n_axes, self.damping)
        self.pool = (pool - self.center) @ self.axes
        return super().fit()

    def fit_model(self, train: np.ndarray) -> ScoreFunction:
        data, train = self.data, self.data.sample(train, _MOST_LABELED_ROWS)
        memberships = self.target.soft_labels[train] * data.weights[train, None]
        probabilities = fit_mixture(
            fit_t_distributions if self.has_own_shapes else fit_shared_gaussians,
            self._whitened(data.labeled[train]),
            torch.from_numpy(memberships).float(),
            self.pool,
            min(1, self.pool_to_labels * len(train) / max(len(self.pool), 1)),
            self.n_rounds,
        )
        return lambda rows: self.target.to_scores(
            probabilities(self._whitened(rows)).numpy(), floor=0.002
        )

    def _whitened(self, rows: FeatureRows) -> torch.Tensor:
        return (torch.from_numpy(rows.plain) - self.center) @ self.axes


class DiscriminantTeacher(_DensityTeacher):
    """Linear discriminant analysis: a Gaussian for each class, all of one shape."""

    has_own_shapes = False
    n_axes = 200
    damping = 0.01
    n_rounds = 8
    pool_to_labels = 10
    most_classes = 200


class MixtureTeacher(_DensityTeacher):
    """A Student's t distribution for each class, with a shape of its own."""

    has_own_shapes = True
    n_axes = 40
    damping = 0.001
    n_rounds = 4
    pool_to_labels = 3
    most_classes = 50
