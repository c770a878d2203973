"""Categories as integer codes, and as counts where they have many levels."""

import hashlib
import unicodedata
from collections import Counter
from typing import Any, Self

import numpy as np
import pandas as pd

from .cells import distinct
from .kinds import MAX_LEVELS
from .layout import INFREQUENT
from .numbers import center_and_scale, squash
from .steps import Slot, Step

_MISSING = ""  # as a level, the same as an empty cell
_MAX_COUNTED = 5000  # levels of a column; the others count as seen once


def _loosely(level: str) -> str:
    return unicodedata.normalize("NFC", level).strip().casefold()


class Vocabulary:
    """The frequent levels of one column, most frequent first. It keeps no other text."""

    def __init__(self, column: pd.Series, min_count: int) -> None:
        positions, texts = distinct(column)
        counts: Counter[str] = Counter()
        row_counts = np.bincount(positions + 1, minlength=len(texts) + 1)
        for text, count in zip([_MISSING, *texts], row_counts.tolist(), strict=True):
            counts[text] += count
        # Ties go by name, so that codes do not depend on the order of the rows.
        levels = sorted(+counts, key=lambda level: (-counts[level], level))
        frequent = [level for level in levels[:MAX_LEVELS] if counts[level] >= min_count]
        self.has_rare_levels = len(frequent) < len(levels)
        n_spellings = Counter(map(_loosely, levels))
        self.codes = {level: code for code, level in enumerate(frequent)}
        self.loose_codes = {
            _loosely(level): code
            for level, code in self.codes.items()
            if n_spellings[_loosely(level)] == 1
        }

    def encode(self, column: pd.Series) -> np.ndarray:
        """Return each row's code: -1 for a level that matches no frequent one."""
        positions, texts = distinct(column)
        codes = [
            self.codes.get(text, self.loose_codes.get(_loosely(text), -1))
            for text in [*texts, _MISSING]
        ]
        return np.array(codes)[positions]


class LevelCoder(Step):
    """Code each column's frequent levels one by one, and its rare ones together."""

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        min_count = int(np.clip(len(X) // 100, 1, 10))
        self.vocabularies_ = [Vocabulary(column, min_count) for _, column in X.items()]
        self.slots_ = []
        for name, vocabulary in zip(X.columns, self.vocabularies_, strict=True):
            levels = [level or "missing" for level in vocabulary.codes]
            if vocabulary.has_rare_levels:
                levels.append(INFREQUENT)
            self.slots_.append(Slot(name, name, tuple(levels)))
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        slots = np.empty((len(self.slots_), len(X)), np.float32)
        columns = self.own_columns(X)
        for slot, (_, column), vocabulary in zip(slots, columns, self.vocabularies_, strict=True):
            slot[:] = vocabulary.encode(column)
            if vocabulary.has_rare_levels:
                slot[slot < 0] = len(vocabulary.codes)  # an unseen level is a rare one
        return slots.T


def _hashed(column: pd.Series) -> np.ndarray:
    """Each row's level as 64 bits, which stay the same from release to release."""
    positions, texts = distinct(column)
    encoded = (_loosely(text).encode(errors="replace") for text in [*texts, _MISSING])
    digests = b"".join(hashlib.blake2b(each, digest_size=8).digest() for each in encoded)
    return np.frombuffer(digests, "<i8")[positions]


class LevelCounter(Step):
    """How common each row's level is: what still tells the rare levels of a column apart."""

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        from category_encoders import CountEncoder  # slow, and seldom needed

        self.slots_, self.tables_, self.scaling_ = [], [], []
        for name, column in X.items():
            levels, codes = np.unique(_hashed(column), return_inverse=True)
            counter = CountEncoder(cols=["code"]).fit(pd.DataFrame({"code": codes}))
            every_code = pd.DataFrame({"code": np.arange(len(levels))})
            counts = np.asarray(counter.transform(every_code), np.int64)[:, 0]
            kept = np.argsort(-counts, kind="stable")[: min(_MAX_COUNTED, (counts > 1).sum())]
            self.tables_.append((levels[kept], counts[kept]))
            self.scaling_.append(center_and_scale(_log_counts(levels[codes], *self.tables_[-1])))
            self.slots_.append(Slot(name, f"{name}_count"))
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        slots = [
            squash(_log_counts(_hashed(column), *table), *scaling)
            for (_, column), table, scaling in zip(
                self.own_columns(X), self.tables_, self.scaling_, strict=True
            )
        ]
        return np.array(slots, np.float32).T


def _log_counts(hashes: np.ndarray, levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.log1p(np.r_[counts, 1][pd.Index(levels).get_indexer(hashes)])
