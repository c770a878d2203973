"""Rows in the forms that the teachers read."""

import copy
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import torch

from ..model.imputer import Gappy
from ..model.word_effects import Words
from ..pretrain.encoder import FittedEncoder


class Views:
    """What a fitted encoder makes of compact rows."""

    def __init__(self, encoder: FittedEncoder) -> None:
        self.inputs = copy.deepcopy(encoder.module.inputs).cpu()
        self.features_of, features = encoder.features_of, encoder.features
        self.text_reader = encoder.front_end.text_reader
        self.is_last_layer = np.equal(features.kinds, features.kinds[-1])


class FeatureRows:
    """Compact rows, and wider forms of them that are computed once they are asked for."""

    def __init__(
        self,
        compact: np.ndarray,
        views: Views,
        features: np.ndarray | None = None,
        frame: pd.DataFrame | None = None,
        table: pd.DataFrame | None = None,
        gaps: np.ndarray | None = None,
    ) -> None:
        """Without `frame`, the same rows as the user gave them, they have no `words`.

        `table` is those rows too, kept whole for a user's teachers. `gaps` says which
        columns of each row are missing, and hold guesses.
        """
        self.table = table
        self.gaps = np.zeros((len(compact), views.inputs.n_columns), bool) if gaps is None else gaps
        self.compact, self.views, self._features = compact, views, features
        reader = views.text_reader
        self._texts = None if frame is None or reader is None else frame[list(reader.forms)]

    def __len__(self) -> int:
        return len(self.compact)

    def __getitem__(self, positions: np.ndarray | slice) -> "FeatureRows":
        features = None if self._features is None else self._features[positions]
        texts = None if self._texts is None else self._texts.iloc[positions]
        table = None if self.table is None else self.table.iloc[positions]
        rows = FeatureRows(
            self.compact[positions], self.views, features, texts, table, self.gaps[positions]
        )
        if "words" in vars(self):
            rows.words = tuple(each[positions] for each in self.words)
        return rows

    @property
    def with_gaps(self) -> Gappy:
        return Gappy(self.compact, self.gaps)

    def with_words(self) -> Self:
        """Counted now, so that each slice need not count its own."""
        _ = self.words
        return self

    @cached_property
    def words(self) -> Words:
        reader = self.views.text_reader
        return () if reader is None or self._texts is None else reader.words(self._texts)

    @property
    def features(self) -> np.ndarray:
        """The transformer's features for a linear head."""
        if self._features is None:
            self._features = self.views.features_of(self.compact)
        return self._features

    @cached_property
    def units(self) -> torch.Tensor:
        """The encoder's inputs: values, bins and one-hot categories."""
        return self.views.inputs(torch.tensor(self.compact))

    @cached_property
    def plain(self) -> np.ndarray:
        """Values and one-hot categories."""
        return self.units[:, ~self.views.inputs.is_bin].numpy()
