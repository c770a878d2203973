"""The student as a part of a transformer, whose features its predictions join."""

from dataclasses import dataclass, replace
from typing import Annotated, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from ..learn.student import Student
from ..learn.student_net import StudentNet
from ..model.imputer import Imputer
from ..model.served import Applied, ServedModel
from ..model.targets.classes import Classes
from ..model.targets.quantity import Quantity
from ..model.targets.scale import QuantityScale
from ..model.targets.target import Target
from ..model.word_effects import WordEffects
from ..pretrain.encoder import FittedEncoder
from ..support.parts import Key, Part
from ..tables.drift import Rows
from .prediction_features import PredictionFeatures


@dataclass(frozen=True)
class FineTuned(Part, kind="fine_tuned"):
    """A `FittedEncoder`'s `fine_tuned`. The label-free features read the filled rows too."""

    net: Annotated[StudentNet, Key("net")]
    word_effects: Annotated[WordEffects | None, Key("word_effects")]
    filler: Annotated[Imputer | None, Key("gap_filler")]
    columns: Annotated[PredictionFeatures, Key("columns")]
    outcomes: Annotated[np.ndarray | QuantityScale, Key("outcomes")]  # the classes, or the scale

    @classmethod
    def of(cls, student: Student, target: Target, held_out: np.ndarray) -> Self:
        """With columns for a linear head. `held_out` are predictions, which scale them."""
        classes = target.names if isinstance(target, Classes) else None
        outcomes = cast(Quantity, target).scale if classes is None else classes
        columns = PredictionFeatures(held_out, classes, is_for_trees=False)
        return cls(student.net, student.word_effects, student.filler, columns, outcomes)

    def for_trees(self, held_out: np.ndarray) -> Self:
        classes = self.outcomes if isinstance(self.outcomes, np.ndarray) else None
        return replace(self, columns=PredictionFeatures(held_out, classes, is_for_trees=True))

    @property
    def names(self) -> list[str]:
        return self.columns.names

    @property
    def _target(self) -> Target:
        if isinstance(self.outcomes, QuantityScale):
            return Quantity(np.empty(0), self.outcomes)
        return Classes(np.empty(0, int), self.outcomes)

    def _student(self, encoder: FittedEncoder) -> Student:
        return Student(encoder.front_end, self.net, self.word_effects, self.filler)

    def features(
        self, encoder: FittedEncoder, batch: Rows, predictions: np.ndarray | None = None
    ) -> np.ndarray:
        """With the student's `predictions`, unless others are given."""
        if self.filler is not None:
            batch = batch._replace(rows=self.filler.fill(batch.rows, batch.gaps))
        if predictions is None:
            predictions = self._target.predictions(self._student(encoder).scores(batch))
        learned = self.columns(torch.tensor(predictions)).numpy()
        return np.hstack([encoder.features_of(batch.rows), learned])

    def served(self, encoder: FittedEncoder) -> ServedModel:
        scores = self._student(encoder).served()
        network = _Features(encoder, scores.network, self._target, self.columns)
        return replace(scores, network=network, output_name="features")


class _Features(nn.Module):
    def __init__(
        self, encoder: FittedEncoder, scores: nn.Module, target: Target, columns: nn.Module
    ) -> None:
        super().__init__()
        self.label_free = Applied(encoder.features, encoder.module)
        self.scores, self.target, self.columns = scores, target, columns
        self.n_slots = len(encoder.layout.names)

    def forward(self, numbers: Tensor) -> Tensor:
        learned = self.columns(self.target.link(self.scores(numbers)))
        return torch.cat([self.label_free(numbers[:, : self.n_slots]), learned], dim=1)
