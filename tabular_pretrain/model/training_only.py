"""The part of a model's raw scores that comes from the estimates of training-only columns."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from torch import Tensor, nn

from ..pretrain.layers.devices import cpu_copy
from ..pretrain.layers.inference import in_blocks
from ..support.parts import Key, Part
from .model import Student


@dataclass(frozen=True)
class TrainingOnlyScores(Part, kind="training_only_scores"):
    """What the teacher of the training-only columns adds to the blend.

    The model keeps this teacher, since a network copies its many trees only roughly.
    """

    teacher: Annotated[nn.Module, Key("teacher")]  # maps imputed rows to raw scores
    factor: Annotated[float, Key("factor")]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the addition, (n, width), for imputed rows, (n, n_slots)."""
        return self.factor * in_blocks(self.teacher, values, "cpu").astype(np.float32)


@dataclass(frozen=True)
class AidedStudent(Part, kind="aided_student"):
    """A student that has learned only what the training-only columns' teacher leaves unsaid."""

    student: Annotated[Student, Key("student")]
    addition: Annotated[TrainingOnlyScores, Key("addition")]

    def make_scorer(self) -> nn.Module:
        """Return a copy on the CPU, as the `scorer` of a `Network`."""
        return _AidedScorer(self.student.make_scorer(), self.addition)


class _AidedScorer(nn.Module):
    def __init__(self, scorer: nn.Module, addition: TrainingOnlyScores) -> None:
        super().__init__()
        self.scorer, self.factor = scorer, addition.factor
        self.teacher = cpu_copy(addition.teacher).to(next(scorer.parameters()).dtype)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        added = self.teacher(values.to(next(self.scorer.parameters()).dtype))
        return self.scorer(values, mask).double() + self.factor * added.double()
