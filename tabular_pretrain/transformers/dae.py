"""The denoising autoencoder."""

from collections.abc import Sequence
from typing import Any

import torch

from ..nets import DAENet
from ..nn.encoder import Encoder
from .base import PretrainingTransformer
from .docstrings import with_shared_docs


@with_shared_docs
class DAETransformer(PretrainingTransformer):
    """Features learned by a denoising autoencoder, which recovers a row from a corrupted view.

    Parameters
    ----------
    mask_probability : float
        The chance that a source column is hidden.
    {corruption}
    {passthrough}
    {training}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from tabular_pretrain.datasets import make_cube
    >>> X, _ = make_cube(100, random_state=0)
    >>> DAETransformer(hidden_layer_sizes=(16,), passthrough=False).fit_transform(X).shape
    (100, 16)
    """

    _net_class = DAENet

    def __init__(
        self,
        *,
        mask_probability: float = 0.3,
        corruption: str = "marginal",
        noise_scale: float = 1.0,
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
        self.corruption = corruption
        self.noise_scale = noise_scale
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
