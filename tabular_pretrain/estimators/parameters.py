"""The parameters that several estimators share, with their defaults.

Their descriptions are in `docstrings.py`, and the values they accept in `support/parameters.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from sklearn.base import BaseEstimator

from ..pretrain.layers.encoder import EncoderLike
from ..support.types import Cache, Columns, FilePath, Seed


@dataclass(kw_only=True, repr=False, eq=False)
class TrainingParameters(BaseEstimator):
    """The parameters that every transformer has."""

    passthrough: bool | str = "auto"
    preprocessor: BaseEstimator | None = None
    categorical_features: Columns | None = None
    text_features: Columns | str | None = "auto"
    text_encoder: FilePath | BaseEstimator | None = None
    training_only_features: Columns | None = None
    numeric_encoding: str = "auto"
    encoder: EncoderLike | None = None
    hidden_layer_sizes: Sequence[int] | str = (256, 256)
    learning_rate: float = 0.008
    batch_size: int = 256
    max_steps: int | str = "auto"
    max_time: float | None = None
    precision: str = "auto"
    device: str | torch.device = "auto"
    memory: Cache | None = None
    checkpoint: FilePath | None = None
    random_state: Seed = None
    verbose: int = 0


@dataclass(kw_only=True, repr=False, eq=False)
class ContrastiveMixupParameters(TrainingParameters):
    """The parameters of both `ContrastiveMixupTransformer` and `ContrastiveMixupClassifier`."""

    mixup_alpha: float = 0.2
    mixup_layer: int | str = "random"
    mixup_within_class: bool = True
    temperature: float = 0.1
    contrastive_denominator: str = "all"
    projection_size: int = 64
    reconstruction_weight: float = 1.0
    mask_probability: float = 0.3
    corruption: str = "marginal"
    noise_scale: float = 1.0
    pseudo_label_weight: float = 1.0
    warm_up_fraction: float = 0.2
    n_propagations: int = 3
    n_neighbors: int = 5
    propagation_alpha: float = 0.9
    similarity_power: float = 3.0
    balance_classes: bool = False
    confidence_weighting: bool = True
    max_graph_rows: int | str = "auto"
    category_embeddings: bool = True
    pretraining_steps: int | str = "auto"
    pretrained: BaseEstimator | None = None
    cv: int | None = 3
    learning_rate: float = 0.002
    batch_size: int = 128
