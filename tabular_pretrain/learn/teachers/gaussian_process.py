"""A Gaussian process on the columns and the words."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from ...model.targets.statistics import moments
from ...model.word_effects import WordEffects
from ...support.deadline import Deadline
from ..rows import FeatureRows
from .gaussian_kernel import Kernel, Points, solve, tune
from .teacher import Model, Teacher

_MAX_ROWS, _MAX_ROWS_TO_TUNE = 4000, 900  # a solve costs their cube; tuning takes many solves
_FEWEST_TO_TUNE_ONCE = 700  # about as good a kernel as each fold would find for itself
_ROWS_PER_SECOND = 2000  # on a slow core
_SOFTNESS = 0.1  # with which a regressed share is bent away from zero, to have a logarithm
_SLOPE = 1.2  # of that logarithm, times the root of the class's share


class _Examples(NamedTuple):
    points: Points
    scaled: torch.Tensor  # their means, less `center` and over `spread`
    weights: torch.Tensor
    center: np.ndarray
    spread: float


class GaussianProcessTeacher(Teacher):
    """Classes are regressed one-hot. No kernel is tuned on rows that judge it."""

    # Of the final model: its prior covariance between rows, and the variance of a label's noise.
    covariance: Callable[[FeatureRows, FeatureRows], np.ndarray]
    noise: float
    _shared_kernel: Kernel | None = None

    def fit(self, deadline: Deadline) -> np.ndarray:
        folds = self.data.folds
        if folds.splits and len(common := folds.always_trained_on) >= _FEWEST_TO_TUNE_ONCE:
            self._shared_kernel = self._tuned(common, deadline.share(0.4))
        return super().fit(deadline)

    def _examples(self, positions: np.ndarray) -> _Examples:
        rows, means = self.data.rows[positions], self.target.means[positions]
        center, variances = moments(means, self.data.weights[positions])
        spread = float(variances.sum() / max(self.target.width - 1, 1)) ** 0.5 or 1
        weights = torch.from_numpy(self.data.weights[positions]).float().clamp(min=1e-6)
        scaled = torch.from_numpy((means - center) / spread)
        return _Examples(Points(rows.units, rows.words), scaled, weights, center, spread)

    def _tuned(self, train: np.ndarray, deadline: Deadline) -> Kernel:
        n_rows = deadline.affordable(_ROWS_PER_SECOND / 4, 400, _MAX_ROWS_TO_TUNE)
        points, scaled, weights, *_ = self._examples(self.data.sample(train, n_rows))
        kernel = Kernel(self.data.rows.views.inputs, len(points.words))
        tune(kernel, points, scaled, weights, is_late=lambda: deadline.has_passed)
        return kernel

    def fit_model(self, train: np.ndarray, deadline: Deadline) -> Model:
        is_final = len(train) == self.data.folds.n_train
        train = self.data.sample(train, deadline.affordable(_ROWS_PER_SECOND, 400, _MAX_ROWS))
        kernel = self._shared_kernel or self._tuned(train, deadline.share(0.7))
        known, scaled, row_weights, center, spread = self._examples(train)
        coefficients = solve(kernel, known, scaled, row_weights)

        effects, level = None, center
        if known.words:
            amplitudes = spread * kernel.word_amplitudes.detach().exp().numpy()
            pairs = zip(amplitudes, known.words, strict=True)
            weights = [size * (words.T @ coefficients.numpy()) for size, words in pairs]
            effects = WordEffects.centered_on(known.words, weights)
            level = center - effects.offset
            if self.target.is_categorical:
                # By the logarithm's usual slope, so that they stay additive.
                effects = effects.times(_SLOPE / np.sqrt(center + 0.01))

        @torch.no_grad()
        def predict(rows: FeatureRows) -> np.ndarray:
            blocks = [each @ coefficients for each in kernel.blocks(Points(rows.units), known)]
            means = torch.cat(blocks).numpy() * spread + level
            if self.target.is_categorical:
                means = self.target.scores_of(
                    _SOFTNESS * np.logaddexp(0, means / _SOFTNESS), floor=0.005
                )
            return means + effects(rows.words) if effects and rows.words else means

        @torch.no_grad()
        def covariance(left: FeatureRows, right: FeatureRows) -> np.ndarray:
            return kernel(Points(left.units, left.words), Points(right.units, right.words)).numpy()

        if is_final:
            self.covariance, self.noise = covariance, float(kernel.noise(torch.ones(())).detach())
            self.word_effects = effects
        return predict
