"""Each predictor as one torch module, from a row's numbers to what it predicts.

The last steps are in float64, since a quantity may be large beside its spread.
"""

from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..encoder.fitted import FittedEncoder
from ..nets.mixup_predictor import MixupPredictorNet
from ..preprocessing.columns.texts import TextReader
from ..serving.model import Applied, ServedModel
from ..student.net import StudentNet
from ..targets.scale import QuantityScale
from ..teachers.linear_path import LinearPath
from ..teachers.word_effects import WordEffects

_ROWS_PER_BLOCK = 16_384


def _float64(values: np.ndarray | float) -> nn.Parameter:
    """The exporter would round a Python float to float32."""
    return nn.Parameter(torch.tensor(np.array(values, np.float64)), requires_grad=False)


class Probabilities(nn.Module):
    output_name = "probabilities"

    def __init__(self, log_class_weights: np.ndarray) -> None:
        super().__init__()
        self.shift = _float64(log_class_weights)

    def forward(self, scores: Tensor) -> Tensor:
        return (scores + self.shift).softmax(1)


class Quantity(nn.Module):
    """`QuantityScale.inverse`, by exponentials: onnxruntime has no sinh in float64."""

    output_name = "prediction"

    def __init__(self, scale: QuantityScale) -> None:
        super().__init__()
        self.is_compressed = scale.knee is not None
        self.low, self.high = map(_float64, scale.limits)
        self.center, self.spread = _float64(scale.center), _float64(scale.spread)
        half, shifts = scale.factor * (scale.knee or 0) / 2, scale.residuals * scale.spread
        self.rising, self.falling = (_float64(half * np.exp(x).mean()) for x in (shifts, -shifts))

    def forward(self, scores: Tensor) -> Tensor:
        values = scores[:, 0].maximum(self.low).minimum(self.high) * self.spread + self.center
        if not self.is_compressed:
            return values
        return self.rising * values.exp() - self.falling * (-values).exp()


class _Scores(nn.Module):
    """The student's, plus the word effects that follow the compact row."""

    def __init__(self, net: StudentNet, offset: np.ndarray | None) -> None:
        super().__init__()
        self.encoder, self.head = net.module_, net.heads_["student"]
        self.offset = None if offset is None else _float64(offset)

    def forward(self, numbers: Tensor) -> Tensor:
        inputs = self.encoder.inputs
        rows = numbers if self.offset is None else numbers[:, : inputs.n_slots]
        scores = self.head(self.encoder, inputs(rows)).double()
        if self.offset is None:
            return scores
        effects = numbers[:, inputs.n_slots :].double().split(scores.shape[1], dim=1)
        return sum(effects, scores + self.offset)


def served_student(
    encoder: FittedEncoder,
    net: StudentNet,
    effects: WordEffects | None,
    link: Probabilities | Quantity,
) -> ServedModel:
    front_end, name = encoder.front_end, link.output_name
    if not (effects and (reader := front_end.text_reader)):
        return ServedModel(front_end, nn.Sequential(_Scores(net, None), link), name)
    columns = [column for column in reader.forms for _ in range(effects.weights[0].shape[1])]
    network = nn.Sequential(_Scores(net, effects.offset), link)
    return ServedModel(front_end, network, name, columns, partial(_effects_of, reader, effects))


def _effects_of(reader: TextReader, effects: WordEffects, frame: pd.DataFrame) -> np.ndarray:
    starts = range(0, len(frame), _ROWS_PER_BLOCK)
    blocks = (reader.words(frame.iloc[start : start + _ROWS_PER_BLOCK]) for start in starts)
    return np.vstack([effects.by_column(words) for words in blocks])


class _Blend(nn.Module):
    """From features to the probabilities of Contrastive Mixup's predictor and its linear path."""

    def __init__(
        self, net: MixupPredictorNet, temperature: float, linear: LinearPath | None, share: float
    ) -> None:
        super().__init__()
        self.predictor = nn.Sequential(net.module_, net.heads_["classes"])
        self.temperature, self.share, self.has_linear = temperature, share, linear is not None
        if linear is not None:
            model = linear.model
            weights = np.zeros((model.coef_.shape[1], linear.n_classes))
            intercepts = np.full(linear.n_classes, -np.inf)
            intercepts[model.classes_] = 0
            scored = model.classes_[-len(model.coef_) :]  # of two classes, only the second
            weights[:, scored], intercepts[scored] = model.coef_.T, model.intercept_
            self.weights, self.intercepts = _float64(weights), _float64(intercepts)

    def forward(self, features: Tensor) -> Tensor:
        probabilities = (self.predictor(features).double() / self.temperature).softmax(1)
        if not self.has_linear:
            return probabilities
        of_linear = (features.double() @ self.weights + self.intercepts).softmax(1)
        return of_linear + self.share * (probabilities - of_linear)


def served_mixup(
    encoder: FittedEncoder,
    net: MixupPredictorNet,
    temperature: float,
    linear: LinearPath | None,
    share: float,
) -> ServedModel:
    features = Applied(encoder.features, encoder.module)
    network = nn.Sequential(features, _Blend(net, temperature, linear, share))
    return ServedModel(encoder.front_end, network, Probabilities.output_name)
