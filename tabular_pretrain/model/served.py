"""All that a fitted estimator does with a row, in a form that can be exported or probed."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..pretrain.layers.devices import on_cpu
from ..tables.drift import Rows
from ..tables.front_end import FrontEnd
from ..tables.layout import MISSING_MARK
from .imputer import Imputer


class Applied(nn.Module):
    """A module that is called with an encoder and rows, as one that takes the rows alone."""

    def __init__(self, module: nn.Module, encoder: nn.Module) -> None:
        super().__init__()
        self.module, self.encoder = module, encoder

    def forward(self, rows: Tensor) -> Tensor:
        return self.module(self.encoder, rows)


@dataclass(frozen=True)
class ServedModel:
    """Table -> `numbers` -> `network`. The numbers are a compact row, and then any extras.

    If there is a `filler`, they mark missing cells with `GAP`, and pass through it first.
    """

    front_end: FrontEnd
    network: nn.Module  # a copy on the CPU, from float32 numbers to the estimator's output
    output_name: str
    extra_columns: list[str] = field(default_factory=list)  # the source of each extra
    extras: Callable[[pd.DataFrame], np.ndarray] | None = None
    filler: Imputer | None = None

    def __post_init__(self) -> None:
        own = copy.deepcopy(on_cpu({"network": self.network})["network"])
        object.__setattr__(self, "network", own.eval().requires_grad_(False))  # type: ignore[union-attr]

    @property
    def sources(self) -> np.ndarray:
        """For each number, its column's place in the layout."""
        layout = self.front_end.layout
        return np.array([*layout.sources, *map(layout.columns.index, self.extra_columns)])

    def numbers(self, batch: Rows) -> np.ndarray:
        rows = batch.rows
        if self.filler is not None:
            rows = np.where(
                batch.gaps[:, self.front_end.layout.sources], np.float32(MISSING_MARK), rows
            )
        if self.extras is None:
            return rows
        return np.hstack([rows, self.extras(batch.frame)], dtype=np.float32)

    @property
    def whole(self) -> nn.Module:
        """For export. An older onnxruntime lacks the decoder's activation in float64."""
        if (filler := copy.deepcopy(self.filler)) is None:
            return self.network
        if filler.decoder is not None:
            filler.decoder.float()
        return nn.Sequential(filler, self.network)

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        """(n, n_numbers) -> (n, width)"""
        if self.filler is not None:  # as `whole` would, but sparing the rows without gaps
            rows, extras = np.hsplit(numbers, [len(self.front_end.layout.names)])
            gaps = rows[:, self.front_end.layout.indicator_slots] == MISSING_MARK
            numbers = np.c_[self.filler.fill(rows, gaps), extras, self.filler.hidden(gaps)]
        return self.network(torch.from_numpy(numbers)).reshape(len(numbers), -1).numpy()
