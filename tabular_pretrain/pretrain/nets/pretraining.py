"""The base class of the nets whose encoder gives a transformer its features."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from ...support.slicing import sample_rows
from ...support.threads import at_most_threads, one_torch_thread
from ..layers.features import Features
from .encoder_net import AUTO_WIDTHS, N_ROWS_FOR_STATISTICS, EncoderNet
from .schedule import StepSchedule

# The usual steps grow with this power of the width, from 87 for a narrow table to 1,000.
_STEPS_BY_WIDTH = 2.5
# While the held-out loss keeps falling, a fit may take this many times the usual steps.
_MOST_STRETCH = 2
# Under `max_time` it may take this many times as many. This limit only ensures that a fit ends.
_MOST_STRETCH_WITH_TIME = 20
# Early gains in the held-out loss vary by this much. A `tol` no larger cannot end a fit before its
# usual steps, and one twice as large can end it after half of them.
_NOISE_OF_A_GAIN = 0.48
# Under `max_time`, a flat loss ends the training early only after this many passes over the rows.
_PASSES_WITH_TIME = 50
# The parameters of a pretraining that can stop sooner, because labels go on to train the encoder.
BEFORE_LABELS: dict[str, Any] = {"tol": 1.2, "reconstruction_weight": 5.0}


class PretrainingNet(EncoderNet):
    """A net that learns a pretext task. `DAENet` is the shortest example of a subclass."""

    def n_steps_for(self, rows: np.ndarray, y: np.ndarray | None) -> int:
        """Return the usual steps. Where the layers follow the table's width, so do the steps."""
        n_steps = super().n_steps_for(rows, y)
        if self.max_steps != "auto" or self.hidden_layer_sizes != "auto" or self.max_time:
            return n_steps
        return math.ceil(n_steps * (self.layer_sizes[0] / AUTO_WIDTHS[1]) ** _STEPS_BY_WIDTH)

    def _adaptive_schedule(self, rows: np.ndarray, tol: float, loss_scale: float) -> StepSchedule:
        """Return a schedule that goes on for as long as the held-out loss keeps falling.

        `tol` is the gain below which training winds down, and `loss_scale` converts it to the units
        of the task's loss.
        """
        n_steps = self.n_steps_for(rows, None)
        if self.max_steps != "auto" or not self.holds_out(len(rows)):
            return StepSchedule(n_steps, self.max_time)
        if self.max_time is None:
            least = round(n_steps * _NOISE_OF_A_GAIN / max(tol, _NOISE_OF_A_GAIN))
            # The loss is a mean over columns, so the same fall means more on a wide table.
            tol *= loss_scale / self.module_.inputs.n_columns**0.5
            return StepSchedule(_MOST_STRETCH * n_steps, None, tol, least)
        least = _PASSES_WITH_TIME * len(rows) // self.batch_size
        return StepSchedule(_MOST_STRETCH_WITH_TIME * n_steps, self.max_time, 0.0, least)

    def make_features(self, rows: np.ndarray, passthrough: bool | str) -> Features:
        """Return the module that computes a transformer's features, fitted on encoded `rows`."""
        head = self.heads_["projection"] if "projection" in self.heads_ else nn.Identity()
        sample = torch.tensor(sample_rows(rows, N_ROWS_FOR_STATISTICS), device=self.device_)
        is_small = self._has_small_steps()
        with one_torch_thread(is_small), at_most_threads(1 if is_small else None):
            return Features(self.module_, head, sample, passthrough)
