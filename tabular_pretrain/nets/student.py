"""Fine-tuning an encoder to give its teachers' scores."""

import copy
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..nn.corruptions import corrupted_inputs
from ..nn.encoder import MLP, RowEncoder
from ..nn.inference import in_blocks
from ..nn.masks import independent_masks
from ..nn.student import StudentHead
from .base import PretrainingNet
from .batches import placed

_SCALE_SPEED = 3.0  # the columns' scales learn this much faster than the weights
_HUBER = 0.1
_MASK_PROBABILITY, _FEWEST_TO_MASK = 0.3, 32


class StudentNet(PretrainingNet):
    """`y` is (n, n_classes) probabilities, or (n, 1) for a quantity on a scale near 1."""

    def __init__(
        self,
        *,
        encoder: RowEncoder,
        learning_rate: float,
        batch_size: int,
        max_steps: int,
        max_time: float | None,
        precision: str,
        device: str | torch.device,
        random_state: Any,
        verbose: int,
    ) -> None:
        super().__init__(
            layout=None,
            encoder=encoder,
            hidden_layer_sizes=(1,),  # inert beside an encoder
            numeric_encoding="auto",
            learning_rate=learning_rate,
            batch_size=batch_size,
            max_steps=max_steps,
            max_time=max_time,
            early_stopping=False,
            precision=precision,
            device=device,
            callbacks=None,
            warm_start=False,
            random_state=random_state,
            verbose=verbose,
        )

    def initialize(self, X: Any = None, y: Any = None) -> Self:
        self.mean_target_ = y.mean(axis=0)
        return super().initialize(X, y)

    def make_heads(self) -> nn.ModuleDict:
        mean = torch.tensor(self.mean_target_)
        head = StudentHead(self.module_, torch.tensor(self._sample[:5000]), len(mean))
        head.output.bias.data.copy_((mean + 1e-6).log() if len(mean) > 1 else mean)
        return nn.ModuleDict({"student": head})

    def parameter_groups(self) -> list[dict[str, Any]]:
        head = cast(StudentHead, self.heads_["student"])
        speed = _SCALE_SPEED * min(1, 64 / head.log_scales.numel()) ** 0.5
        return [
            {"params": [*self.module_.parameters(), *head.output.parameters()]},
            {"params": [head.log_scales], "lr": speed * self.learning_rate},
        ]

    def get_split_datasets(self, X: np.ndarray, y: Any = None) -> tuple[Tensor, None]:
        return placed(np.hstack([X, y], dtype=np.float32), self.device_), None

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        rows, targets = batch.tensor_split([self.n_features_in_], dim=1)
        inputs = self.module_.inputs
        units, masked = inputs(rows), None
        if targets.shape[1] > 1 and inputs.n_columns >= _FEWEST_TO_MASK:
            # Among many columns a class survives the loss of some, which the teachers never learn.
            half = rows[: -(-len(rows) // 2)]
            chance = _MASK_PROBABILITY * min(1, inputs.n_columns / 256)
            hidden = independent_masks(len(half), inputs.n_columns, chance, units)
            views = corrupted_inputs(inputs, half, hidden, "marginal")
            masked = torch.cat([views, units[len(half) :]])
        scores = self.heads_["student"](self.module_, units, masked)
        if targets.shape[1] == 1:
            return F.smooth_l1_loss(scores, targets, beta=_HUBER)
        return F.kl_div(scores.log_softmax(1), targets, reduction="batchmean")

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        head, encoder = self.heads_["student"].eval(), self.module_.eval()
        dtype = torch.float32
        if self.device_ == "cpu" and isinstance(encoder.encoder, MLP):
            # In float32, the last digit of a narrow product varies with a row's place in its batch.
            dtype = torch.float64
            head, encoder = copy.deepcopy(head).double(), copy.deepcopy(encoder).double()
        return in_blocks(
            lambda rows: head(encoder, encoder.inputs(rows.to(dtype))), X, self.device_
        )
