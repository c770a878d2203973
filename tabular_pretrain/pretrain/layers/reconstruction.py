"""Reconstruction losses."""

from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional as F

from ...support.parts import Key
from .inputs import InputEncoding
from .part import ModulePart


def relative_squared_error(decoded: Tensor, clean: Tensor, variance: Tensor | float) -> Tensor:
    """Mean squared error over the inputs' variance: 1 for a decoder that predicts the mean.

    Both are (n, n_units).
    """
    return F.mse_loss(decoded.to(clean.dtype), clean) / variance


def error_where_hidden(decoded: Tensor, clean: Tensor, hidden: Tensor, variance: Tensor) -> Tensor:
    """`relative_squared_error` over the hidden units alone. All three are (n, n_units)."""
    residuals = (decoded.to(clean.dtype) - clean).flatten()
    return (residuals @ (residuals * hidden.flatten())) / (hidden.sum().clamp(min=1) * variance)


class ColumnReconstruction(ModulePart, kind="column_reconstruction"):
    """Squared error for numbers and cross-entropy for categories, each by its share of columns."""

    n_continuous: Annotated[int, Key("n_continuous")]
    variance: Annotated[float, Key("variance")]
    category_slots: Annotated[list[int], Key("category_slots")]
    category_share: Annotated[float, Key("category_share")]
    level_units: Annotated[Tensor, Key("level_units")]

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
            # Indexing by a list would copy it to the device, and wait for that, in every step.
            codes = torch.stack([rows[:, slot] for slot in self.category_slots], 1).long().flatten()
            entropy = F.cross_entropy(logits.view(len(codes), -1), codes, ignore_index=-1)
            loss = loss + self.category_share * entropy
        return loss
