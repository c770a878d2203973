"""Categories as integer codes, and as counts where they have many levels."""

import unicodedata
from collections import Counter
from typing import Any, Self

import numpy as np
import pandas as pd
from category_encoders import CountEncoder

from .cells import distinct
from .kinds import MAX_LEVELS
from .numbers import center_and_scale, squash
from .steps import Slot, Step

_MISSING = ""  # as a level, the same as an empty cell


def _loosely(level: str) -> str:
    return unicodedata.normalize("NFC", level).strip().casefold()


class Vocabulary:
    """The levels of one column, most frequent first."""

    def __init__(self, column: pd.Series) -> None:
        positions, texts = distinct(column)
        counts: Counter[str] = Counter()
        row_counts = np.bincount(positions + 1, minlength=len(texts) + 1)
        for text, count in zip([_MISSING, *texts], row_counts.tolist(), strict=True):
            counts[text] += count
        # Ties go by name, so that codes do not depend on the order of the rows.
        self.levels = sorted(+counts, key=lambda level: (-counts[level], level))
        self.counts = np.array([counts[level] for level in self.levels])
        n_spellings = Counter(map(_loosely, self.levels))
        self.codes = {level: code for code, level in enumerate(self.levels)}
        self.loose_codes = {
            _loosely(level): code
            for level, code in self.codes.items()
            if n_spellings[_loosely(level)] == 1
        }

    def encode(self, column: pd.Series) -> np.ndarray:
        """Return each row's code: -1 for a level that no spelling of `fit` matches."""
        positions, texts = distinct(column)
        codes = [
            self.codes.get(text, self.loose_codes.get(_loosely(text), -1))
            for text in [*texts, _MISSING]
        ]
        return np.array(codes)[positions]


class LevelCoder(Step):
    """Code each column's frequent levels one by one, and its rare ones together."""

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.vocabularies_ = [Vocabulary(column) for _, column in X.items()]
        self.slots_, self.n_frequent_ = [], []
        min_count = np.clip(len(X) // 100, 1, 10)
        for name, vocabulary in zip(X.columns, self.vocabularies_, strict=True):
            n_frequent = min(int((vocabulary.counts >= min_count).sum()), MAX_LEVELS)
            levels = [level or "missing" for level in vocabulary.levels[:n_frequent]]
            if n_frequent < len(vocabulary.levels):
                levels.append("infrequent")
            self.n_frequent_.append(n_frequent)
            self.slots_.append(Slot(name, name, tuple(levels)))
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        slots = np.empty((X.shape[1], len(X)), np.float32)
        for position, (_, column) in enumerate(X.items()):
            vocabulary, n_frequent = self.vocabularies_[position], self.n_frequent_[position]
            codes = np.minimum(vocabulary.encode(column), n_frequent)
            if n_frequent < len(vocabulary.levels):
                codes[codes < 0] = n_frequent  # an unseen level is a rare one
            slots[position] = codes
        return slots.T


class LevelCounter(Step):
    """How common each row's level is: what still tells the rare levels of a column apart."""

    def _codes(self, X: pd.DataFrame) -> pd.DataFrame:
        pairs = zip(X.items(), self.vocabularies_, strict=True)
        return pd.DataFrame({name: known.encode(column) for (name, column), known in pairs})

    def _log_counts(self, X: pd.DataFrame) -> np.ndarray:
        return np.log1p(np.asarray(self.counter_.transform(self._codes(X)), np.float64)).T

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.vocabularies_ = [Vocabulary(column) for _, column in X.items()]
        self.counter_ = CountEncoder(cols=list(X.columns)).fit(self._codes(X))
        self.scaling_ = [center_and_scale(counts) for counts in self._log_counts(X)]
        self.slots_ = [Slot(name, f"{name}_count") for name in X.columns]
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        pairs = zip(self._log_counts(X), self.scaling_, strict=True)
        return np.array([squash(counts, *scaling) for counts, scaling in pairs], np.float32).T
