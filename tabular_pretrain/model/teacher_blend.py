"""A blend of teachers that predicts by itself, as that of `ContrastiveMixupClassifier` does."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from ..pretrain.encoder import FeatureNetwork, FittedEncoder
from ..pretrain.layers.devices import cpu_copy
from ..pretrain.layers.part import ModulePart
from ..support.parts import Key, Part
from .targets.statistics import constant


class LogisticHead(ModulePart, kind="logistic_head"):
    """A fitted `LogisticRegression` in torch. It maps features to log probabilities."""

    weights: Annotated[Tensor, Key("weights")]  # (n_features, n_classes)
    intercepts: Annotated[Tensor, Key("intercepts")]
    floor: Annotated[float, Key("floor")]  # shared by the classes, so that none is ruled out

    def __init__(self, coef: np.ndarray, intercept: np.ndarray, floor: float) -> None:
        super().__init__()
        padding = int(len(coef) == 1), 0  # of two classes, only the second has coefficients
        self.register_buffer("weights", constant(np.pad(coef.T, [(0, 0), padding])))
        self.register_buffer("intercepts", constant(np.pad(intercept, padding)))
        self.floor = floor

    def forward(self, features: Tensor) -> Tensor:
        logits = features.to(self.weights.dtype) @ self.weights + self.intercepts
        return (logits.softmax(1).double() + constant(self.floor / len(self.intercepts))).log()


@dataclass(frozen=True)
class TeacherBlend(Part, kind="teacher_blend"):
    """A weighted sum of the raw scores that `heads` give to the features of `encoder`."""

    encoder: Annotated[FittedEncoder, Key("encoder")]
    heads: Annotated[list[nn.Module], Key("heads")]
    factors: Annotated[np.ndarray, Key("factors")]  # one for each head
    offset: Annotated[np.ndarray, Key("offset")]  # (width,)

    def make_scorer(self) -> nn.Module:
        """Return a copy on the CPU, as the `scorer` of a `Network`."""
        return cpu_copy(_BlendScorer(self))


class _BlendScorer(nn.Module):
    def __init__(self, blend: TeacherBlend) -> None:
        super().__init__()
        self.features = FeatureNetwork(blend.encoder.module, blend.encoder.features)
        self.heads = nn.ModuleList(blend.heads)
        self.factors, self.offset = blend.factors, blend.offset

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        features = self.features(values)
        scores = torch.stack([head(features).double() for head in self.heads], dim=2)
        return (scores * constant(self.factors)).sum(2) + constant(self.offset)
