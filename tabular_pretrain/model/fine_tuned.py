"""The fitted state of a transformer with `fine_tune`, whose features end in a prediction."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from ..pretrain.encoder import FeatureNetwork, FittedEncoder
from ..pretrain.layers.devices import cpu_copy
from ..pretrain.layers.inference import in_blocks
from ..pretrain.layers.part import ModulePart
from ..support.parts import Key
from ..support.types import TableLike
from .model import Model
from .network import Network

# At these sizes, the default penalties of LogisticRegression and Ridge let a prediction through.
_GAIN = 3.0
_GAIN_OF_LOG_ODDS = 0.15
_LEAST_PROBABILITY = 1e-3  # below it, the teachers and the student need not agree
# A class with fewer rows counts as rare, since a booster's leaf needs 20 rows by default.
_FEWEST_FOR_A_LEAF = 30


class PredictionFeatures(ModulePart, kind="prediction_features"):
    """Turns float64 predictions, (n,) or (n, n_classes), into float32 columns for another model."""

    names: Annotated[list[str], Key("names")]
    is_for_trees: Annotated[bool, Key("is_for_trees")]
    is_rare: Annotated[Tensor, Key("is_rare")]  # for each class
    center: Annotated[Tensor, Key("center")]  # of a quantity
    spread: Annotated[Tensor, Key("spread")]

    def __init__(
        self, held_out: np.ndarray, classes: np.ndarray | None, is_for_trees: bool
    ) -> None:
        """Scale the columns on the held-out predictions of the labelled rows."""
        super().__init__()
        self.is_for_trees, unit = is_for_trees, np.abs(held_out).max() or 1.0
        self.register_buffer("center", torch.tensor(unit * (held_out / unit).mean()))
        self.register_buffer("spread", torch.tensor(unit * ((held_out / unit).std() or 1.0)))
        self.register_buffer("is_rare", torch.tensor(held_out.sum(axis=0) < _FEWEST_FOR_A_LEAF))
        self.names = ["predicted"]
        if classes is not None:
            stems = ["predicted"] if is_for_trees else ["probability", "log_odds"]
            self.names = [f"{stem}_{name}" for stem in stems for name in classes]

    def forward(self, predictions: Tensor) -> Tensor:
        if predictions.ndim == 1:
            return (_GAIN * (predictions[:, None] - self.center) / self.spread).float()
        if self.is_for_trees:
            # A booster gets the predicted class. Given the probability, it overfits the few
            # labels. Only a class that is too rare for a leaf of its own keeps its probability.
            is_top = predictions == predictions.amax(1, keepdim=True)
            return is_top.float().maximum((predictions * self.is_rare).float())
        logs = (predictions + _LEAST_PROBABILITY).log()
        log_odds = _GAIN_OF_LOG_ODDS * (logs - logs.mean(1, keepdim=True))
        return torch.cat([_GAIN * predictions, log_odds], dim=1).float()


class FineTunedNetwork(nn.Module):
    """Maps a model's inputs to the label-free features of the imputed rows, and the prediction."""

    def __init__(self, label_free: nn.Module, network: Network, columns: nn.Module) -> None:
        super().__init__()
        self.label_free, self.network, self.columns = label_free, network, columns

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self.network.outputs(inputs)
        return torch.cat([self.label_free(outputs.values), self.columns(outputs.predictions)], 1)


@dataclass(frozen=True)
class FineTunedEncoder(FittedEncoder, kind="fine_tuned_encoder"):
    """An encoder whose `transform` adds the prediction of `model`, as `columns` shapes it."""

    model: Annotated[Model, Key("model")]
    columns: Annotated[PredictionFeatures, Key("columns")]

    def make_network(self, network: Network) -> FineTunedNetwork:
        """Return the module that `transform` runs, given the model's network. It is on the CPU."""
        label_free = FeatureNetwork(self.module.eval(), self.features)
        if self.net.device_ != "cpu":
            label_free = cpu_copy(label_free)
        return FineTunedNetwork(label_free, network, self.columns)

    def transform(self, X: TableLike, estimator_name: str) -> np.ndarray:
        inputs = self.model.inputs(self.front_end.read(X, estimator_name))
        return in_blocks(self.make_network(self.model.network), inputs, "cpu")

    def _raw_names(self) -> list[str]:
        return [*super()._raw_names(), *self.columns.names]
