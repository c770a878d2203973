"""Reconstruction losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .inputs import InputEncoding


def relative_squared_error(decoded: Tensor, clean: Tensor, variance: Tensor | float) -> Tensor:
    """Mean squared error over the inputs' variance: 1 for a decoder that predicts the mean.

    `decoded` is (n_views * n, n_units) and `clean` is (n, n_units).
    """
    views = decoded.to(clean.dtype).view(-1, *clean.shape)
    return F.mse_loss(views, clean.expand_as(views)) / variance


class ColumnReconstruction(nn.Module):
    """Squared error for numbers and cross-entropy for categories, each by its share of columns."""

    level_units: Tensor

    def __init__(self, inputs: InputEncoding) -> None:
        super().__init__()
        self.n_continuous = inputs.n_continuous
        self.variance = max(float(inputs.variances[: self.n_continuous].mean().nan_to_num()), 1e-12)
        slots, counts = inputs.slots[self.n_continuous :].unique_consecutive(return_counts=True)
        self.category_slots = slots.tolist()
        self.category_share = len(slots) / inputs.n_columns
        # (n_categories, most levels): the unit of each level, padded with a unit that cannot win.
        level = torch.arange(max(counts.tolist(), default=0))
        units = self.n_continuous + (counts.cumsum(0) - counts)[:, None] + level
        self.register_buffer("level_units", units.where(level < counts[:, None], inputs.n_units))

    def forward(self, decoded: Tensor, clean: Tensor, rows: Tensor) -> Tensor:
        """`decoded` and `clean` are (n, n_units); `rows` is the compact (n, n_slots)."""
        decoded, stop = decoded.to(clean.dtype), self.n_continuous
        loss = decoded.new_zeros(())
        if stop:
            error = relative_squared_error(decoded[:, :stop], clean[:, :stop], self.variance)
            loss = loss + (1 - self.category_share) * error
        if self.category_slots:
            padded = F.pad(decoded, (0, 1), value=-1e4)
            logits = padded.index_select(1, self.level_units.flatten())
            codes = rows[:, self.category_slots].long().flatten()
            entropy = F.cross_entropy(logits.view(len(codes), -1), codes, ignore_index=-1)
            loss = loss + self.category_share * entropy
        return loss
