"""The denoising autoencoder."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..nn.corruptions import corrupted_inputs
from ..nn.encoder import Encoder
from ..nn.masks import independent_masks
from ..nn.reconstruction import relative_squared_error
from ..preprocessing.layout import Layout
from .base import PretrainingNet


class DAENet(PretrainingNet):
    """The skorch net inside `DAETransformer`, whose parameters it shares. See `MCLNet`."""

    def __init__(
        self,
        *,
        mask_probability: float = 0.3,
        corruption: str = "marginal",
        noise_scale: float = 1.0,
        layout: Layout | None = None,
        encoder: Encoder | None = None,
        hidden_layer_sizes: Sequence[int] = (256, 256),
        numeric_encoding: str = "auto",
        learning_rate: float = 0.008,
        batch_size: int = 256,
        max_steps: int | str = "auto",
        max_time: float | None = None,
        early_stopping: bool = True,
        precision: str = "auto",
        device: str | torch.device = "auto",
        callbacks: Any = None,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            layout=layout,
            encoder=encoder,
            hidden_layer_sizes=hidden_layer_sizes,
            numeric_encoding=numeric_encoding,
            learning_rate=learning_rate,
            batch_size=batch_size,
            max_steps=max_steps,
            max_time=max_time,
            early_stopping=early_stopping,
            precision=precision,
            device=device,
            callbacks=callbacks,
            warm_start=warm_start,
            random_state=random_state,
            verbose=verbose,
        )
        self.mask_probability = mask_probability
        self.corruption = corruption
        self.noise_scale = noise_scale

    def make_heads(self) -> nn.ModuleDict:
        decoder = nn.Linear(self.module_.n_outputs, self.module_.inputs.n_units)
        return nn.ModuleDict({"decoder": decoder})

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        inputs = self.module_.inputs
        clean = inputs(batch)
        hidden = independent_masks(len(clean), inputs.n_columns, self.mask_probability, clean)
        view = corrupted_inputs(inputs, batch, hidden, self.corruption, self.noise_scale)
        decoded = self.heads_["decoder"](self.module_.encoder(view))
        return relative_squared_error(decoded, clean, inputs.variance)
