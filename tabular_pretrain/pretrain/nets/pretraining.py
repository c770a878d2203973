"""The nets whose encoder gives a transformer its features."""

from typing import Any

import numpy as np
import torch
from torch import nn

from ...support.threads import unless_busy
from ..layers.features import Features
from .budget import Budget
from .encoder_net import EncoderNet, sample_of

_MOST_STRETCH, _MOST_STRETCH_WITH_TIME = 2, 20  # of the usual steps, so that a fit surely ends
_NOISE_OF_A_GAIN = 0.48  # early on; a smaller `tol` must wait longer before it can judge
_PASSES_WITH_TIME = 50  # over the rows, before a level loss may leave time unused
# Where labels go on to train the encoder, pretraining may stop sooner.
BEFORE_LABELS: dict[str, Any] = {"tol": 1.2, "reconstruction_weight": 5.0}


class PretrainingNet(EncoderNet):
    """A pretext task. `nets/dae.py` is the shortest example."""

    def budget_by_need(self, rows: np.ndarray, tol: float, loss_scale: float) -> Budget:
        """For a task whose held-out loss says whether more steps pay."""
        n_steps = self.n_steps_for(rows, None)
        if self.max_steps != "auto" or not self.holds_out(len(rows)):
            return Budget(n_steps, self.max_time)
        if self.max_time is None:
            least = round(n_steps * _NOISE_OF_A_GAIN / max(tol, _NOISE_OF_A_GAIN))
            # The loss is a mean over columns, so the same fall means more on a wide table.
            tol *= loss_scale / self.module_.inputs.n_columns**0.5
            return Budget(_MOST_STRETCH * n_steps, None, tol, least)
        least = _PASSES_WITH_TIME * len(rows) // self.batch_size
        return Budget(_MOST_STRETCH_WITH_TIME * n_steps, self.max_time, 0.0, least)

    def make_features(self, rows: np.ndarray, passthrough: bool | str) -> Features:
        """Return a transformer's output stage for this net, scaled on `rows`."""
        head = self.heads_["projection"] if "projection" in self.heads_ else nn.Identity()
        sample = torch.tensor(sample_of(rows), device=self.device_)
        with unless_busy():
            return Features(self.module_, head, sample, passthrough)
