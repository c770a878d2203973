"""A Gaussian process on the columns and the words."""

from collections.abc import Callable

import numpy as np
import torch

from ..modules.gaussian_process import Kernel, Points, solve, tune
from ..support.deadline import Deadline
from ..targets.statistics import moments
from .rows import Rows
from .teacher import Model, Teacher
from .word_effects import WordEffects

_MAX_ROWS, _MAX_ROWS_TO_TUNE = 4000, 800  # a solve costs their cube; tuning takes many solves
_ROWS_PER_SECOND = 2000  # on a slow core
_SOFTNESS = 0.1  # with which a regressed share is bent away from zero, to have a logarithm
_SLOPE = 1.2  # of that logarithm, times the root of the class's share


class GaussianProcessTeacher(Teacher):
    """Classes are regressed one-hot. Each fold tunes its own kernel, or it would look too good."""

    # Of the final model: its prior covariance between rows, and the variance of a label's noise.
    covariance: Callable[[Rows, Rows], np.ndarray]
    noise: float

    def fit_model(self, train: np.ndarray, deadline: Deadline) -> Model:
        data, is_final = self.data, len(train) == self.data.folds.n_train
        train = data.sample(train, deadline.affordable(_ROWS_PER_SECOND, 400, _MAX_ROWS))
        rows, targets = data.rows[train], self.target.means[train]
        center, variances = moments(targets, data.weights[train])
        spread = float(variances.sum() / max(targets.shape[1] - 1, 1)) ** 0.5 or 1

        def examples(positions: np.ndarray) -> tuple[Points, torch.Tensor, torch.Tensor]:
            scaled = torch.from_numpy((self.target.means[positions] - center) / spread)
            weights = torch.from_numpy(data.weights[positions]).float().clamp(min=1e-6)
            own = rows if positions is train else data.rows[positions]
            return Points(own.units, own.words), scaled, weights

        kernel, tuning = Kernel(rows.views.inputs, len(rows.words)), deadline.share(0.7)
        few = data.sample(train, tuning.affordable(_ROWS_PER_SECOND / 4, 400, _MAX_ROWS_TO_TUNE))
        tune(kernel, *examples(few), is_late=lambda: tuning.has_passed)
        known, *observed = examples(train)
        coefficients = solve(kernel, known, *observed)

        effects, level = None, center
        if rows.words:
            amplitudes = spread * kernel.word_amplitudes.detach().exp().numpy()
            pairs = zip(amplitudes, rows.words, strict=True)
            weights = [size * (words.T @ coefficients.numpy()) for size, words in pairs]
            effects = WordEffects.centered_on(rows.words, weights)
            level = center - effects.offset
            if self.target.is_categorical:
                # By the logarithm's usual slope, so that they stay additive.
                effects = effects.times(_SLOPE / np.sqrt(center + 0.01))

        @torch.no_grad()
        def predict(rows: Rows) -> np.ndarray:
            means = (kernel(Points(rows.units), known) @ coefficients).numpy() * spread + level
            if self.target.is_categorical:
                means = self.target.scores_of(
                    _SOFTNESS * np.logaddexp(0, means / _SOFTNESS), floor=0.005
                )
            return means + effects(rows.words) if effects and rows.words else means

        @torch.no_grad()
        def covariance(left: Rows, right: Rows) -> np.ndarray:
            return kernel(Points(left.units, left.words), Points(right.units, right.words)).numpy()

        if is_final:
            self.covariance, self.noise = covariance, float(kernel.noise(torch.ones(())).detach())
            self.word_effects = effects
        return predict
