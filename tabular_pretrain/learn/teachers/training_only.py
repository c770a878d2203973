"""The teacher through which a predictor gains from its training-only columns."""

import numpy as np
from torch import nn

from ...model.teacher_blend import EstimatesHead
from ...pretrain.layers.inference import in_blocks
from ...pretrain.layers.inputs import InputEncoding
from ...pretrain.nets.encoder_net import sample_of
from ...tables.layout import Layout
from ..training_set import FeatureRows
from .linear import LinearTeacher

# Of each estimate, on average. Its bins then vary far less, so the penalty favours a straight line.
_VARIANCE = 9.0
_N_ROWS_FOR_BINS = 3000


class TrainingOnlyTeacher(LinearTeacher):
    """A linear model of the estimates of the training-only columns, with a curve for each.

    It reads nothing else, so a few labels suffice. The blend gives it no weight if those columns
    are unrelated to the label.
    """

    has_jumps = True
    is_required = True  # it is quick, and the time for the estimates has been spent already

    def fit(self) -> np.ndarray:
        data = self.data
        assert data.estimates is not None
        sample = sample_of(np.r_[data.labeled.values, data.pool.values], _N_ROWS_FOR_BINS)
        n_estimates = len(data.estimates.names)
        estimates = data.estimates.scaled(sample, _VARIANCE * n_estimates)
        bins = InputEncoding(estimates.of(sample), Layout.of_numbers(n_estimates), "piecewise")
        self.with_bins = nn.Sequential(estimates, bins)
        return super().fit()

    def features_of(self, rows: FeatureRows) -> np.ndarray:
        return in_blocks(self.with_bins, rows.values, "cpu")

    def as_head(self) -> nn.Module:
        return EstimatesHead(self.with_bins, super().as_head())
