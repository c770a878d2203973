"""The fitted student: the only model that a predictor keeps."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..model.imputer import Gappy, Imputer
from ..model.missing_cost import MissingCost
from ..model.served import ServedModel
from ..model.targets.statistics import constant
from ..model.word_effects import WordEffects
from ..support.slicing import row_blocks
from ..tables.drift import Rows
from ..tables.front_end import FrontEnd
from .ensemble import Ensemble
from .student_net import StudentNet
from .views import hidden_in


@dataclass(frozen=True)
class Student:
    front_end: FrontEnd
    net: StudentNet
    word_effects: WordEffects | None
    filler: Imputer | None

    def scores(self, batch: Rows) -> np.ndarray:
        """Of a batch that `filler` has filled."""
        scores = self.without_words(Gappy(batch.rows, batch.gaps)).astype(np.float64)
        if self.word_effects is None:
            return scores
        effects = torch.from_numpy(self._effects_of(batch.frame))
        return _with_words(torch.from_numpy(scores), effects, self.word_effects.offset).numpy()

    def without_words(self, filled: Gappy) -> np.ndarray:
        return self.net.decision_function(filled.rows, hidden_in(filled.gaps, self.filler))

    def gap_cost(self, ensemble: Ensemble) -> MissingCost | None:
        if self.filler is None:
            return None
        data, target = ensemble.data, ensemble.data.target
        sample = Gappy(
            *map(np.concatenate, zip(data.pool.with_gaps, data.rows.with_gaps, strict=True))
        )
        held_out = target.means_of(ensemble.blend(ensemble.held_out_scores))
        errors = np.abs(held_out - target.means[data.folds.held_out]).sum(axis=1)
        with data.limited_threads():
            return MissingCost.measure(
                lambda rows: target.means_of(self.without_words(rows)),
                self.filler,
                sample,
                float(errors.mean()) if len(errors) else 1.0,
            )

    def served(self) -> ServedModel:
        effects, reader = self.word_effects, self.front_end.text_reader
        network = _Scores(self.net, effects.offset if effects else None, self.filler is not None)
        model = ServedModel(self.front_end, network, "scores", filler=self.filler)
        if effects is None or reader is None:
            return model
        columns = [column for column in reader.forms for _ in range(len(effects.offset))]
        return replace(model, extra_columns=columns, extras=self._effects_of)

    def _effects_of(self, frame: pd.DataFrame) -> np.ndarray:
        effects, reader = self.word_effects, self.front_end.text_reader
        assert effects is not None
        assert reader is not None
        blocks = (reader.words(frame.iloc[block]) for block in row_blocks(len(frame)))
        return np.vstack([effects.by_column(words) for words in blocks])


def _with_words(scores: Tensor, by_column: Tensor, offset: np.ndarray) -> Tensor:
    return sum(by_column.double().split(scores.shape[1], dim=1), scores + constant(offset))


class _Scores(nn.Module):
    """Of a compact row, and then any word effects, and then its mask if it has one."""

    def __init__(self, net: StudentNet, offset: np.ndarray | None, has_mask: bool) -> None:
        super().__init__()
        self.encoder, self.head = net.module_, net.heads_["student"]
        self.offset, self.has_mask = offset, has_mask

    def forward(self, numbers: Tensor) -> Tensor:
        inputs = self.encoder.inputs
        hidden = torch.zeros_like(numbers[:, : inputs.n_columns])
        if self.has_mask:
            numbers, hidden = numbers[:, : -inputs.n_columns], numbers[:, -inputs.n_columns :]
        scores = self.head(self.encoder, inputs(numbers[:, : inputs.n_slots]), hidden).double()
        if self.offset is None:
            return scores
        return _with_words(scores, numbers[:, inputs.n_slots :], self.offset)
