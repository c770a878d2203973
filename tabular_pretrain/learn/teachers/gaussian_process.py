"""A Gaussian process on the columns and the words."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from ...model.targets.statistics import moments
from ...model.word_effects import WordEffects
from ..training_set import FeatureRows
from .gaussian_kernel import Kernel, Points, solve, tune
from .teacher import ScoreFunction, Teacher

MOST_KERNEL_ROWS = 4000  # a solve costs their cube
_MOST_ROWS_TO_TUNE = 900  # tuning takes many solves
# Folds share a kernel that is tuned on the rows they have in common, if those are this share of
# all, as in two of five folds. With fewer, the blend would underrate this teacher.
_LEAST_SHARED_SHARE = 0.55
# Each kernel may be tuned for this share of the time that is left.
_TUNING_SHARE_OF_TIME = 0.1
# A softplus of this width keeps a regressed probability above zero.
_SOFTNESS = 0.1
# The logarithm of that softplus has a slope of about this, divided by the root of the class's
# share. That slope turns the words' effects on a probability into effects on the raw score.
_SLOPE = 1.2


class _Examples(NamedTuple):
    points: Points
    scaled: torch.Tensor  # the soft labels, less `center` and divided by `spread`
    weights: torch.Tensor
    center: np.ndarray
    spread: float


class GaussianProcessTeacher(Teacher):
    """A teacher that fits a Gaussian process regression to the soft labels.

    Classes are regressed as one-hot columns. A fold's kernel is never tuned on its held-out rows.

    Attributes
    ----------
    covariance : function
        The final model's prior covariance between two sets of rows, for `rows_to_label`.
    noise : float
        The variance that it gives to the noise of one label.
    """

    covariance: Callable[[FeatureRows, FeatureRows], np.ndarray]
    noise: float

    def fit(self) -> np.ndarray:
        trains = [train for train, _ in self.data.folds.splits]
        n_fewest = min(_MOST_ROWS_TO_TUNE, _LEAST_SHARED_SHARE * len(self.data.train))
        shared = shared_rows(trains, n_fewest)
        if max(map(len, shared), default=0) < _MOST_ROWS_TO_TUNE:
            shared.append(self.data.train)
        self._kernels = [(rows, self._tune_kernel(rows)) for rows in shared]
        return super().fit()

    def fit_model(self, train: np.ndarray) -> ScoreFunction:
        is_final = len(train) == self.data.folds.n_train
        allowed = [(rows, each) for rows, each in self._kernels if np.isin(rows, train).all()]
        _, kernel = max(allowed, key=lambda pair: len(pair[0]))
        train = self.data.sample(train, MOST_KERNEL_ROWS)
        known, scaled, row_weights, center, spread = self._examples(train)
        coefficients = solve(kernel, known, scaled, row_weights)

        # The kernel is linear in the words, so their part of the prediction is a linear model.
        effects, intercept = None, center
        if known.words:
            amplitudes = spread * kernel.word_amplitudes.detach().exp().numpy()
            pairs = zip(amplitudes, known.words, strict=True)
            weights = [size * (words.T @ coefficients.numpy()) for size, words in pairs]
            effects = WordEffects.centered_on(known.words, weights)
            intercept = center - effects.offset
            if self.target.is_categorical:
                effects = effects.times(_SLOPE / np.sqrt(center + 0.01))

        @torch.no_grad()
        def predict(rows: FeatureRows) -> np.ndarray:
            blocks = [each @ coefficients for each in kernel.blocks(Points(rows.units), known)]
            scores = torch.cat(blocks).numpy() * spread + intercept
            if self.target.is_categorical:
                positive = _SOFTNESS * np.logaddexp(0, scores / _SOFTNESS)
                scores = self.target.to_scores(positive, floor=0.005)
            return scores + effects(rows.words) if effects and rows.words else scores

        @torch.no_grad()
        def covariance(left: FeatureRows, right: FeatureRows) -> np.ndarray:
            return kernel(Points(left.units, left.words), Points(right.units, right.words)).numpy()

        if is_final:
            self.covariance, self.noise = covariance, float(kernel.noise(torch.ones(())).detach())
            self.word_effects = effects
        return predict

    def _examples(self, positions: np.ndarray) -> _Examples:
        rows, soft_labels = self.data.labeled[positions], self.target.soft_labels[positions]
        center, variances = moments(soft_labels, self.data.weights[positions])
        spread = float(variances.sum() / max(self.target.width - 1, 1)) ** 0.5 or 1
        weights = torch.from_numpy(self.data.weights[positions]).float().clamp(min=1e-6)
        scaled = torch.from_numpy((soft_labels - center) / spread)
        return _Examples(Points(rows.units, rows.words), scaled, weights, center, spread)

    def _tune_kernel(self, train: np.ndarray) -> Kernel:
        """Return a kernel that is tuned on these rows, in the time that is allowed for one."""
        self.check_time()
        deadline = self.data.deadline.share(_TUNING_SHARE_OF_TIME)
        points, scaled, weights, *_ = self._examples(self.data.sample(train, _MOST_ROWS_TO_TUNE))
        kernel = Kernel(self.data.labeled.inputs, len(points.words))
        tune(kernel, points, scaled, weights, is_late=lambda: deadline.has_passed)
        return kernel


def shared_rows(trains: list[np.ndarray], n_fewest: float) -> list[np.ndarray]:
    """Divide the training sets into runs that have `n_fewest` rows in common, and return those."""
    shared: list[np.ndarray] = []
    for train in trains:
        if shared and len(common := np.intersect1d(shared[-1], train)) >= n_fewest:
            shared[-1] = common
        else:
            shared.append(train)
    return shared
