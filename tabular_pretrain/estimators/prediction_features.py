"""A model's predictions as columns for another model."""

import re
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from ..pretrain.layers.part import ModulePart
from ..support.parts import Key

# At these sizes, the default penalties of LogisticRegression and Ridge let a prediction through.
_GAIN, _GAIN_OF_LOGARITHMS = 3.0, 0.15
_LEAST_PROBABILITY = 1e-3  # below, teachers and student need not agree
_FEWEST_FOR_A_LEAF = 30  # predicted rows of a class; boosters by default part no fewer than 20


class PredictionFeatures(ModulePart, kind="prediction_features"):
    """Float64 predictions, (n,) or (n, n_classes) -> float32 (n, len(names))."""

    names: Annotated[list[str], Key("names")]
    is_for_trees: Annotated[bool, Key("is_for_trees")]
    is_rare: Annotated[Tensor, Key("is_rare")]  # of each class
    center: Annotated[Tensor, Key("center")]  # of a quantity
    spread: Annotated[Tensor, Key("spread")]

    def __init__(
        self, held_out: np.ndarray, classes: np.ndarray | None, is_for_trees: bool
    ) -> None:
        super().__init__()
        self.is_for_trees, unit = is_for_trees, np.abs(held_out).max() or 1.0
        self.register_buffer("center", torch.tensor(unit * (held_out / unit).mean()))
        self.register_buffer("spread", torch.tensor(unit * ((held_out / unit).std() or 1.0)))
        self.register_buffer("is_rare", torch.tensor(held_out.sum(axis=0) < _FEWEST_FOR_A_LEAF))
        self.names = ["predicted"]
        if classes is not None:
            stems = ["predicted"] if is_for_trees else ["probability", "log_odds"]
            # LightGBM and XGBoost refuse these characters in a column's name.
            safe = [re.sub(r'[][{}<:,"]', "_", str(name)) for name in classes]
            self.names = [f"{stem}_{name}" for stem in stems for name in safe]

    def forward(self, predictions: Tensor) -> Tensor:
        if predictions.ndim == 1:
            return (_GAIN * (predictions[:, None] - self.center) / self.spread).float()
        if self.is_for_trees:
            # Given a probability, a booster cuts it finely around the few labels that go against
            # it, and on a noisy table ends up worse than with no such column at all.
            is_top = predictions == predictions.amax(1, keepdim=True)
            return is_top.float().maximum((predictions * self.is_rare).float())
        logs = (predictions + _LEAST_PROBABILITY).log()
        log_odds = _GAIN_OF_LOGARITHMS * (logs - logs.mean(1, keepdim=True))
        return torch.cat([_GAIN * predictions, log_odds], dim=1).float()
