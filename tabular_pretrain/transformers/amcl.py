"""Adaptively-Masked Contrastive Learning."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted

from ..nets import AMCLNet
from ..nn.encoder import Encoder
from .base import PretrainingTransformer
from .docstrings import with_shared_docs


@with_shared_docs
class AMCLTransformer(PretrainingTransformer):
    """Features learned by Adaptively-Masked Contrastive Learning (Bishop, 2021).

    As `MCLTransformer`, but it also learns which columns not to hide together.

    Parameters
    ----------
    mask_probability : float
        The chance that a source column is hidden in a view. Learning never changes it.
    relaxation_temperature : float
        The first temperature of the soft masks. It halves after each quarter of the budget.
    straight_through : bool
        Whether the encoder sees hard masks, while gradients flow through the soft ones.
    mask_learning_rate : float
        Peak learning rate of the masks' correlations. At 0 the masks stay independent.
    mask_shrinkage : float
        Share of independent noise in the masks, which keeps correlations away from 1 and -1.
    {corruption}
    {contrast}
    {passthrough}
    {training}

    Attributes
    ----------
    mask_correlation_ : DataFrame of shape (n_columns, n_columns)
        Correlation between the masks of the columns in use. Columns that stand in for each
        other get a negative entry.
    {attributes}

    Examples
    --------
    >>> from tabular_pretrain.datasets import make_cube
    >>> X, _ = make_cube(100, n_bits=2, random_state=0)
    >>> list(AMCLTransformer(max_steps=5).fit(X).mask_correlation_)
    ['x0', 'x1', 'x2', 'x3']
    """

    _net_class = AMCLNet

    def __init__(
        self,
        *,
        mask_probability: float = 0.3,
        relaxation_temperature: float = 0.5,
        straight_through: bool = True,
        mask_learning_rate: float = 0.03,
        mask_shrinkage: float = 0.05,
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
        self.relaxation_temperature = relaxation_temperature
        self.straight_through = straight_through
        self.mask_learning_rate = mask_learning_rate
        self.mask_shrinkage = mask_shrinkage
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

    @property
    def mask_correlation_(self) -> pd.DataFrame:
        check_is_fitted(self)
        columns = list(self.layout_.columns)
        return pd.DataFrame(self.net_.mask_correlation_, index=columns, columns=columns)
