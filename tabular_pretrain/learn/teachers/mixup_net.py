"""Contrastive Mixup's predictor: a small classifier on frozen features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...pretrain.layers.inference import in_blocks
from ...pretrain.layers.mixup import mix, mixing_shares
from ...pretrain.nets.batches import LabeledTensors
from ...pretrain.nets.encoder_net import EncoderNet
from ...support.parts import Key


@dataclass(kw_only=True, repr=False, eq=False)
class MixupPredictorNet(EncoderNet, kind="mixup_predictor_net"):
    """Cross-entropy on mixed rows, each by its weight. `y` is (n, 2): class number and weight.

    The first `n_labeled` rows have true labels.
    """

    stage = "training the classifier"

    numeric_encoding: str = "standard"
    learning_rate: float = 0.005
    n_classes: Annotated[int, Key("n_classes")]
    n_labeled: Annotated[int, Key("n_labeled")]
    mixup_alpha: float

    def make_heads(self) -> nn.ModuleDict:
        return nn.ModuleDict({"classes": nn.Linear(self.module_.n_outputs, self.n_classes)})

    def get_split_datasets(
        self, X: np.ndarray, y: np.ndarray | None = None
    ) -> tuple[LabeledTensors, None]:
        classes, weights = np.asarray(y).T
        return LabeledTensors.from_arrays(X, classes, weights, self.n_labeled, self.device_), None

    def training_batches(self, dataset: LabeledTensors, n_batches: int) -> Iterator[LabeledTensors]:
        return dataset.batches(int(self.batch_size), n_batches, self.device_)

    def batch_loss(self, batch: LabeledTensors, training: bool) -> Tensor:
        partners = torch.randperm(len(batch), device=batch.rows.device)
        shares = mixing_shares(batch.rows, self.mixup_alpha)
        targets = F.one_hot(batch.labels, self.n_classes) * batch.weights[:, None]
        logits = self.heads_["classes"](self.module_(mix(batch.rows, partners, shares)))
        return F.cross_entropy(logits.float(), mix(targets, partners, shares))

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        network = nn.Sequential(self.module_, self.heads_["classes"]).eval()
        return in_blocks(network, X, self.device_)
