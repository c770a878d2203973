"""What `learn` is told to do. An estimator makes these from its parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..pretrain.settings import PretrainingSettings
from ..support.types import FilePath, Splitter


@dataclass(frozen=True, kw_only=True)
class StudentSettings:
    """How to fine-tune the student. These are the predictors' parameters of the same names.

    `is_warm` says that the fit is a warm start, which trains for fewer steps on fewer rows.
    """

    learning_rate: float = 0.01
    batch_size: int = 256
    max_steps: int | str = "auto"
    is_warm: bool = False
    precision: str = "auto"
    device: str | torch.device = "auto"
    checkpoint: FilePath | None = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that `learn` needs beside the table and the labels.

    Attributes
    ----------
    pretraining : PretrainingSettings
        The pretext task, or an encoder that is pretrained already.
    cv : "auto", int, splitter, list of splits or None
        How labelled rows are held out. With None, no row is.
    teachers : "auto" or list
        Names of built-in teachers, subclasses of `Teacher`, and scikit-learn estimators.
    student : StudentSettings or None
        With None, the blend itself predicts, so each teacher must have `as_head`. The teachers
        then read the features that the encoder was fitted to give, whichever those are.
    max_time : float or None
        Seconds for all of `learn`.
    """

    pretraining: PretrainingSettings
    cv: Splitter | None
    teachers: str | Sequence[Any]
    student: StudentSettings | None
    seed: int
    max_time: float | None = None
    verbose: int = 0
