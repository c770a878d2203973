"""Masked Contrastive Learning."""

from collections.abc import Sequence
from typing import Any

import torch

from ..nets import MCLNet
from ..nn.encoder import Encoder
from .base import PretrainingTransformer
from .docstrings import with_shared_docs


@with_shared_docs
class MCLTransformer(PretrainingTransformer):
    """Features learned from unlabelled rows by Masked Contrastive Learning (Bishop, 2021).

    An encoder learns to match two views of a row, each with some columns hidden.

    Parameters
    ----------
    mask_probability : float
        The chance that a source column is hidden in a view. Inert with complementary masking.
    masking : {"independent", "complementary", "latent"}
        Draw each view's mask by itself; show each column in exactly one of the two views; or
        hide units of the embedding instead of columns.
    {corruption}
    {contrast}
    {passthrough}
    {training}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"age": [25, 40], "job": ["cook", "nurse"]})
    >>> pool = pd.DataFrame({"age": [31, None, 58], "job": ["nurse", "cook", "pilot"]})
    >>> mcl = MCLTransformer(hidden_layer_sizes=(16,), passthrough=False, max_steps=5)
    >>> mcl.fit_transform(X, X_unlabeled=pool).shape
    (2, 16)
    """

    _net_class = MCLNet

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
        passthrough: bool | str = "auto",
        preprocessor: Any = None,
        categorical_features: Any = None,
        numeric_encoding: str = "auto",
        encoder: Encoder | None = None,
        hidden_layer_sizes: Sequence[int] = (256, 256),
        learning_rate: float = 0.008,
        batch_size: int = 256,
        max_steps: int | str = "auto",
        max_time: float | None = None,
        early_stopping: bool = True,
        precision: str = "auto",
        device: str | torch.device = "auto",
        memory: Any = None,
        checkpoint: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.mask_probability = mask_probability
        self.masking = masking
        self.corruption = corruption
        self.noise_scale = noise_scale
        self.reconstruction_weight = reconstruction_weight
        self.temperature = temperature
        self.projection_size = projection_size
        self.passthrough = passthrough
        self.preprocessor = preprocessor
        self.categorical_features = categorical_features
        self.numeric_encoding = numeric_encoding
        self.encoder = encoder
        self.hidden_layer_sizes = hidden_layer_sizes
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.max_time = max_time
        self.early_stopping = early_stopping
        self.precision = precision
        self.device = device
        self.memory = memory
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose
