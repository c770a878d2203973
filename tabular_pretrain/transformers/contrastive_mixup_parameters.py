"""The parameters that Contrastive Mixup's transformer and classifier share."""

from collections.abc import Sequence
from typing import Any

import torch
from sklearn.base import BaseEstimator

from ..nn.encoder import Encoder


class ContrastiveMixupParameters(BaseEstimator):
    def __init__(
        self,
        *,
        mixup_alpha: float = 0.2,
        mixup_layer: int | str = "random",
        mixup_within_class: bool = True,
        temperature: float = 0.1,
        contrastive_denominator: str = "all",
        projection_size: int = 64,
        reconstruction_weight: float = 1.0,
        mask_probability: float = 0.3,
        corruption: str = "marginal",
        noise_scale: float = 1.0,
        pseudo_label_weight: float = 1.0,
        warm_up_fraction: float = 0.2,
        n_propagations: int = 3,
        n_neighbors: int = 5,
        propagation_alpha: float = 0.9,
        similarity_power: float = 3.0,
        balance_classes: bool = False,
        confidence_weighting: bool = True,
        max_graph_rows: int = 10_000,
        category_embeddings: bool = True,
        pretraining_steps: int | str = "auto",
        pretrained: Any = None,
        cv: int | None = 3,
        passthrough: bool | str = "auto",
        preprocessor: Any = None,
        categorical_features: Any = None,
        numeric_encoding: str = "auto",
        encoder: Encoder | None = None,
        hidden_layer_sizes: Sequence[int] = (256, 256),
        learning_rate: float = 0.002,
        batch_size: int = 256,
        max_steps: int | str = "auto",
        max_time: float | None = None,
        precision: str = "auto",
        device: str | torch.device = "auto",
        memory: Any = None,
        checkpoint: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.mixup_alpha = mixup_alpha
        self.mixup_layer = mixup_layer
        self.mixup_within_class = mixup_within_class
        self.temperature = temperature
        self.contrastive_denominator = contrastive_denominator
        self.projection_size = projection_size
        self.reconstruction_weight = reconstruction_weight
        self.mask_probability = mask_probability
        self.corruption = corruption
        self.noise_scale = noise_scale
        self.pseudo_label_weight = pseudo_label_weight
        self.warm_up_fraction = warm_up_fraction
        self.n_propagations = n_propagations
        self.n_neighbors = n_neighbors
        self.propagation_alpha = propagation_alpha
        self.similarity_power = similarity_power
        self.balance_classes = balance_classes
        self.confidence_weighting = confidence_weighting
        self.max_graph_rows = max_graph_rows
        self.category_embeddings = category_embeddings
        self.pretraining_steps = pretraining_steps
        self.pretrained = pretrained
        self.cv = cv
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
        self.precision = precision
        self.device = device
        self.memory = memory
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose
