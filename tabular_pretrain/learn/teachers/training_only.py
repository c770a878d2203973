"""The teacher through which a predictor gains from its training-only columns."""

import numpy as np
import torch
from torch import nn

from ...model.teacher_blend import LogisticHead
from ...pretrain.layers.inference import in_blocks
from ...pretrain.layers.inputs import InputEncoding
from ...support.slicing import sample_rows
from ...tables.layout import Layout
from ..training_set import FeatureRows
from .linear import FLOOR, LinearTeacher

# Of each estimate, on average. Its bins then vary far less, so the penalty favours a straight line.
_VARIANCE = 9.0
_N_ROWS_FOR_BINS = 3000
_RULED_OUT = -1e4  # a logit


class TrainingOnlyTeacher(LinearTeacher):
    """A linear model of the estimates of the training-only columns, with a curve for each.

    It reads nothing else, so a few labels suffice. The blend gives it no weight if those columns
    are unrelated to the label.
    """

    is_required = True  # it is quick, and the time for the estimates has been spent already

    def fit(self) -> np.ndarray:
        data = self.data
        assert data.estimates is not None
        sample = sample_rows(np.r_[data.labeled.values, data.pool.values], _N_ROWS_FOR_BINS)
        n_estimates = len(data.estimates.names)
        estimates = data.estimates.scaled(sample, _VARIANCE * n_estimates)
        bins = InputEncoding(estimates.of(sample), Layout.of_numbers(n_estimates), "piecewise")
        self.with_bins = nn.Sequential(estimates, bins)
        return super().fit()

    def features_of(self, rows: FeatureRows) -> np.ndarray:
        return in_blocks(self.with_bins, rows.values, "cpu")

    def as_head(self) -> nn.Module:
        """Return `model` as a torch module. Unlike other heads, it takes the imputed rows."""
        coef, intercept = self.estimator.coef_, self.estimator.intercept_
        if not self.target.is_categorical:
            line = nn.utils.skip_init(nn.Linear, coef.size, 1).requires_grad_(False)
            line.weight.copy_(torch.tensor(coef))
            line.bias.fill_(intercept)
            return nn.Sequential(self.with_bins, line)
        # A class that no training row has is ruled out. Of two, only the second has coefficients.
        classes, width = self.estimator.classes_, self.target.width
        weights, intercepts = np.zeros((width, coef.shape[1])), np.full(width, _RULED_OUT)
        intercepts[classes] = 0
        weights[classes[-len(coef) :]], intercepts[classes[-len(coef) :]] = coef, intercept
        return nn.Sequential(self.with_bins, LogisticHead(weights, intercepts, FLOOR))
