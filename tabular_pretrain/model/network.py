"""The one torch module that turns encoded rows into predictions, in Python and in ONNX."""

import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from ..support.slicing import row_blocks
from ..tables.front_end import FrontEnd
from ..tables.layout import MISSING_MARK, Layout
from ..tables.rows import Rows
from .imputer import Imputer
from .label_support import LabelSupport
from .targets.statistics import constant
from .targets.target import Target
from .word_effects import WordEffects


@dataclass(frozen=True)
class NetworkInputs:
    """The one float32 array that a network takes, and how it is made from encoded rows.

    It holds the encoded rows, and then what the words of each text column add to the raw scores.
    With `marks_missing`, every slot of a missing cell holds `MISSING_MARK`. A missing text is
    marked only with `marks_texts` as well.
    """

    front_end: FrontEnd
    word_effects: WordEffects | None = None
    marks_missing: bool = False
    marks_texts: bool = True

    @property
    def sources(self) -> np.ndarray:
        """Return, for each input, the position of its column in `Layout.columns`."""
        layout = self.front_end.layout
        if self.word_effects is None:
            return np.array(layout.sources)
        return np.r_[layout.sources, np.repeat(layout.text_columns, len(self.word_effects.offset))]

    def __call__(self, rows: Rows) -> np.ndarray:
        values, layout, reader = rows.values, self.front_end.layout, self.front_end.text_reader
        if self.marks_missing and rows.missing.any():
            is_marked = rows.missing.copy()
            is_marked[:, layout.text_columns] &= self.marks_texts
            values = np.where(is_marked[:, layout.sources], np.float32(MISSING_MARK), values)
        if self.word_effects is None or reader is None:
            return values
        lacks_text = rows.missing[:, layout.text_columns]
        effects = [
            self.word_effects.by_column(reader.words(rows.frame.iloc[block]), lacks_text[block])
            for block in row_blocks(len(rows))
        ]
        return np.hstack([values, np.vstack(effects)], dtype=np.float32)


class NetworkOutputs(NamedTuple):
    """What `Network` computes for n rows. All but `values` are float64."""

    values: Tensor  # (n, n_slots): the encoded rows, with missing numbers imputed
    scores: Tensor  # (n, width): the raw scores
    novelty: Tensor  # (n, 1): 0 within the label support, and up to 1 outside it
    predictions: Tensor  # (n, n_classes) or (n,)


class Network(nn.Module):
    """Imputes missing numbers, scores the rows, and softens the scores of novel ones.

    Parameters
    ----------
    scorer : torch module
        Maps imputed rows, (n, n_slots), and a 0/1 mask of their imputed columns, (n, n_columns),
        to raw scores, (n, width).
    word_offset : array of shape (width,), or None
        The intercept of the word effects, if the inputs hold any.
    label_bias : array of shape (width,), or None
        That of `Model`.
    """

    def __init__(
        self,
        layout: Layout,
        imputer: Imputer | None,
        scorer: nn.Module,
        word_offset: np.ndarray | None,
        support: LabelSupport | None,
        label_bias: np.ndarray | None,
        target: Target,
    ) -> None:
        super().__init__()
        self.n_slots, self.n_columns = len(layout.names), len(layout.columns)
        self.imputer, self.scorer, self.word_offset = imputer, scorer, word_offset
        self.support, self.label_bias, self.target = support, label_bias, target

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the predictions for rows as `NetworkInputs` gives them."""
        return self.outputs(inputs).predictions

    def outputs(self, inputs: Tensor) -> NetworkOutputs:
        """Return the predictions together with what was computed on the way to them."""
        values, word_effects = inputs[:, : self.n_slots], inputs[:, self.n_slots :]
        is_imputed = torch.zeros_like(values[:, : self.n_columns])
        if self.imputer is not None:
            values, is_imputed = self.imputer(values)
        scores = self.scorer(values, is_imputed).double()
        if self.word_offset is not None:
            of_columns = word_effects.double().split(scores.shape[1], dim=1)
            scores = sum(of_columns, scores + constant(self.word_offset))
        novelty, softened = torch.zeros_like(scores[:, :1]), scores
        if self.support is not None:
            novelty = self.support(values)
            softened = self.target.soften(scores, novelty, self.label_bias)
        return NetworkOutputs(values, scores, novelty, self.target.link(softened))

    def for_export(self) -> Self:
        """Return a copy whose layers are float32, since onnxruntime has no float64 SiLU."""
        network = copy.deepcopy(self)
        network.scorer.float()
        if network.imputer is not None and network.imputer.corrector is not None:
            network.imputer.corrector.float()
        return network.eval().requires_grad_(False)
