"""From features to the scores of `ContrastiveMixupClassifier`."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from torch import Tensor, nn

from ..learn.blending import Blend
from ..learn.teachers.linear import FLOOR
from ..learn.teachers.mixup_net import MixupPredictorNet
from ..support.parts import Key, Part
from .targets.statistics import constant


@dataclass(frozen=True)
class Logistic(Part, kind="linear_path"):
    """A fitted `LogisticRegression`, without scikit-learn's object."""

    n_classes: Annotated[int, Key("n_classes")]
    weights: Annotated[np.ndarray, Key("weights")]
    intercepts: Annotated[np.ndarray, Key("intercepts")]
    classes: Annotated[np.ndarray, Key("classes")]

    @classmethod
    def of(cls, model: Any) -> Self:
        return cls(len(model.classes_), model.coef_, model.intercept_, model.classes_)

    def probabilities(self, features: Tensor) -> Tensor:
        # Of two classes, only the second has weights.
        padding = self.n_classes - len(self.weights), 0
        weights, intercepts = (
            np.pad(self.weights.T, [(0, 0), padding]),
            np.pad(self.intercepts, padding),
        )
        return (features.double() @ constant(weights) + constant(intercepts)).softmax(1)


@dataclass(frozen=True)
class MixupScores:
    linear: Logistic | None  # None without folds, which leaves the paper's predictor alone
    blend: Blend | None
    # Files without a blend average the two models' probabilities, by these.
    temperature: float
    share: float

    def __call__(self, logits: Tensor, features: Tensor) -> Tensor:
        logits = logits.double() / constant(self.temperature)
        if self.linear is None:  # a blend of the predictor alone still tempers it
            return logits if self.blend is None else self._blended([logits])
        linear = self.linear.probabilities(features)
        if self.blend is None:
            return (linear + constant(self.share) * (logits.softmax(1) - linear)).log()
        return self._blended([logits, (linear + constant(FLOOR / self.linear.n_classes)).log()])

    def _blended(self, scores: list[Tensor]) -> Tensor:
        assert self.blend is not None
        pairs = zip(self.blend.factors, scores, strict=True)
        return sum((constant(factor) * each for factor, each in pairs), constant(self.blend.offset))


class ServedScores(nn.Module):
    def __init__(self, net: MixupPredictorNet, scores: MixupScores) -> None:
        super().__init__()
        self.predictor, self.scores = nn.Sequential(net.module_, net.heads_["classes"]), scores

    def forward(self, features: Tensor) -> Tensor:
        return self.scores(self.predictor(features), features)
