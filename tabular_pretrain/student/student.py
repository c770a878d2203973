"""The fitted student: the only model that a predictor keeps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..preprocessing.drift.check import Batch
from ..preprocessing.front_end import FrontEnd
from ..serving.model import ServedModel
from ..support.blocks import row_blocks
from ..targets.statistics import constant
from ..teachers.word_effects import WordEffects
from .net import StudentNet


@dataclass(frozen=True)
class Student:
    front_end: FrontEnd
    net: StudentNet
    word_effects: WordEffects | None

    def scores(self, batch: Batch) -> np.ndarray:
        scores = self.net.decision_function(batch.rows).astype(np.float64)
        if self.word_effects is None:
            return scores
        effects = torch.from_numpy(self._effects_of(batch.frame))
        return _with_words(torch.from_numpy(scores), effects, self.word_effects.offset).numpy()

    def served(self) -> ServedModel:
        effects, reader = self.word_effects, self.front_end.text_reader
        network = _Scores(self.net, effects.offset if effects else None)
        if effects is None or reader is None:
            return ServedModel(self.front_end, network, "scores")
        columns = [column for column in reader.forms for _ in range(len(effects.offset))]
        return ServedModel(self.front_end, network, "scores", columns, self._effects_of)

    def _effects_of(self, frame: pd.DataFrame) -> np.ndarray:
        effects, reader = self.word_effects, self.front_end.text_reader
        assert effects is not None
        assert reader is not None
        blocks = (reader.words(frame.iloc[block]) for block in row_blocks(len(frame)))
        return np.vstack([effects.by_column(words) for words in blocks])


def _with_words(scores: Tensor, by_column: Tensor, offset: np.ndarray) -> Tensor:
    return sum(by_column.double().split(scores.shape[1], dim=1), scores + constant(offset))


class _Scores(nn.Module):
    """Of a compact row, and any word effects that follow it."""

    def __init__(self, net: StudentNet, offset: np.ndarray | None) -> None:
        super().__init__()
        self.encoder, self.head, self.offset = net.module_, net.heads_["student"], offset

    def forward(self, numbers: Tensor) -> Tensor:
        inputs = self.encoder.inputs
        scores = self.head(self.encoder, inputs(numbers[:, : inputs.n_slots])).double()
        if self.offset is None:
            return scores
        return _with_words(scores, numbers[:, inputs.n_slots :], self.offset)
