"""Masked Contrastive Learning."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..nn.corruptions import corrupt, corrupted_inputs
from ..nn.encoder import Encoder
from ..nn.masks import complementary_masks, independent_masks
from ..preprocessing.layout import Layout
from .contrastive import MaskedContrastiveNet


class MCLNet(MaskedContrastiveNet):
    """The skorch net inside `MCLTransformer`, for numeric arrays that are already scaled.

    It shares the transformer's training parameters, and has these of its own.

    Parameters
    ----------
    layout : Layout or None
        A fitted transformer's `layout_`, to train on the output of its `preprocessor_`.
        With None, every column is a number and is masked by itself.
    callbacks : list of skorch callbacks, or None
        An `LRScheduler` among them replaces the built-in schedule.
    warm_start : bool
        Whether a second `fit` continues from the first.

    Attributes
    ----------
    module_ : torch module
        Maps rows to embeddings. `module_.encoder` is the trained encoder.
    history : skorch History
        One entry for every 100 steps, with `train_loss`, `valid_loss` and `n_steps`.
    n_steps_ : int
        Number of steps taken.
    device_, precision_ : str
        What training used.

    Examples
    --------
    >>> from tabular_pretrain.datasets import make_cube
    >>> X, _ = make_cube(100, random_state=0)
    >>> MCLNet(hidden_layer_sizes=(16,), max_steps=5).fit(X).transform(X).shape
    (100, 16)
    """

    def __init__(
        self,
        *,
        mask_probability: float = 0.3,
        masking: str = "independent",
        corruption: str = "marginal",
        noise_scale: float = 1.0,
        reconstruction_weight: float = 5.0,
        temperature: float = 0.7,
        projection_size: int = 64,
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
        self.masking = masking
        self.corruption = corruption
        self.noise_scale = noise_scale
        self.reconstruction_weight = reconstruction_weight
        self.temperature = temperature
        self.projection_size = projection_size

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        inputs, n_rows = self.module_.inputs, len(batch)
        if self.masking == "latent":
            whole = self.module_(batch)
            hidden = independent_masks(2 * n_rows, whole.shape[1], self.mask_probability, batch)
            embeddings = corrupt(whole, hidden, self.corruption, self.noise_scale)
            return self._loss_of_rows(embeddings, batch)
        if self.masking == "complementary":
            hidden = complementary_masks(n_rows, inputs.n_columns, batch)
        else:
            hidden = independent_masks(2 * n_rows, inputs.n_columns, self.mask_probability, batch)
        views = corrupted_inputs(inputs, batch, hidden, self.corruption, self.noise_scale)
        return self._loss_of_rows(self.module_.encoder(views), batch)
