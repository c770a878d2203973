"""Contrastive Mixup's predictor: a small classifier on frozen features."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..nn.inference import in_blocks
from ..nn.mixup import mix, mixing_shares
from .base import PretrainingNet
from .labeled import LabeledRows


class MixupPredictorNet(PretrainingNet):
    """Cross-entropy on mixed rows, each by its weight. `y` is (n, 2): class number and weight.

    The first `n_labeled` rows have true labels.
    """

    def __init__(
        self,
        *,
        n_classes: int,
        n_labeled: int,
        mixup_alpha: float,
        hidden_layer_sizes: Sequence[int],
        batch_size: int,
        max_steps: int,
        max_time: float | None,
        precision: str,
        device: str | torch.device,
        random_state: Any,
    ) -> None:
        super().__init__(
            layout=None,
            encoder=None,
            hidden_layer_sizes=hidden_layer_sizes,
            numeric_encoding="standard",
            learning_rate=0.005,
            batch_size=batch_size,
            max_steps=max_steps,
            max_time=max_time,
            early_stopping=False,
            precision=precision,
            device=device,
            callbacks=None,
            warm_start=False,
            random_state=random_state,
            verbose=0,
        )
        self.n_classes = n_classes
        self.n_labeled = n_labeled
        self.mixup_alpha = mixup_alpha

    def make_heads(self) -> nn.ModuleDict:
        return nn.ModuleDict({"classes": nn.Linear(self.module_.n_outputs, self.n_classes)})

    def get_split_datasets(self, X: np.ndarray, y: Any = None) -> tuple[LabeledRows, None]:
        return LabeledRows.of(X, y[:, 0], y[:, 1], self.n_labeled, self.device_), None

    def training_batches(self, dataset: LabeledRows, n_batches: int) -> Iterator[LabeledRows]:
        return dataset.batches(int(self.batch_size), n_batches, self.device_)

    def batch_loss(self, batch: LabeledRows, training: bool) -> Tensor:
        partners = torch.randperm(len(batch), device=batch.rows.device)
        shares = mixing_shares(batch.rows, self.mixup_alpha)
        targets = F.one_hot(batch.labels, self.n_classes) * batch.weights[:, None]
        logits = self.heads_["classes"](self.module_(mix(batch.rows, partners, shares)))
        return F.cross_entropy(logits.float(), mix(targets, partners, shares))

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        network = nn.Sequential(self.module_, self.heads_["classes"]).eval()
        return in_blocks(network, X, self.device_)
