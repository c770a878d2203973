"""Encoding categories as integer codes, and also as counts where they have many levels."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
from scipy.stats import binom

from ...support.parts import Key, Part
from ..cells.complaints import Complaint
from ..cells.distinct import Cells
from ..cells.levels import (
    MAX_LEVELS,
    MISSING,
    as_categorical,
    by_value,
    common_levels,
    count_levels,
    frequent_labeled_levels,
    frequent_levels,
    levels_of,
    loosely,
)
from ..cells.rarity import MIN_ROWS, common_keys
from ..cells.versions import find_levels
from ..layout import INFREQUENT, MISSING_MARK
from .reading import Parsed, Reading
from .scaling import center_and_scale, squash
from .steps import MATERIAL_SHARE, Slot, Step

# At most this many levels of a column are counted, to bound the size of a file.
MAX_COUNTED = 5000
# The accepted probability that ordinary rows seem to have too many rare levels.
_CHANCE = 1e-3
# This stands in place of a code for a spelling that several levels share.
_SEVERAL = -2


def codes_by(
    key: Callable[[str], str], codes: dict[str, int], levels: Iterable[str]
) -> dict[str, int]:
    """Return the codes under another key, with `_SEVERAL` where several `levels` share one."""
    n_spellings = Counter(map(key, levels))
    return {
        key(level): code if n_spellings[key(level)] == 1 else _SEVERAL
        for level, code in codes.items()
    }


class Vocabulary(Part, kind="vocabulary"):
    """The codes of one column's frequent levels. All other levels share one further code."""

    # A cell is looked up as it is written, then by `loosely`, and then by `by_value`.
    codes: Annotated[dict[str, int], Key("codes")]
    loose_codes: Annotated[dict[str, int], Key("loose_codes")]
    value_codes: Annotated[dict[str, int], Key("value_codes")]
    has_rare_levels: Annotated[bool, Key("has_rare_levels")]
    # The share of the fit's rows whose level has no code of its own.
    rare_share: Annotated[float, Key("rare_share")]

    def __init__(self, column: pd.Series, n_labeled: int, row_ids: np.ndarray | None) -> None:
        cells = Cells.of(column)
        levels, positions = levels_of(cells), cells.positions
        counts, common = count_levels(levels, positions), common_levels(levels, positions, row_ids)
        of_labeled = frequent_labeled_levels(levels, positions[:n_labeled], common)
        coded = dict.fromkeys(frequent_levels(counts, common) + of_labeled)
        self.has_rare_levels = len(coded) < len(counts)
        self.rare_share = 1 - sum(counts[level] for level in coded) / counts.total()
        self.codes = {level: code for code, level in enumerate(coded)}
        loose_codes = codes_by(loosely, self.codes, counts).items()
        self.loose_codes = {key: code for key, code in loose_codes if code != _SEVERAL}
        self.value_codes = codes_by(by_value, self.codes, counts)

    def _looks_known(self, text: str) -> bool:
        """Return whether a new level is nearly a known one.

        It may differ by no-break spaces or full-width letters, or among few levels by a full stop.
        """
        plain = loosely(unicodedata.normalize("NFKC", text))
        plain = plain if self.has_rare_levels else plain.removesuffix(".")
        return plain != MISSING and plain in self.loose_codes

    @property
    def unseen_code(self) -> int:
        """The code of an unseen level: that of the rare levels if there were any, or else -1."""
        return len(self.codes) if self.has_rare_levels else -1

    @property
    def missing_code(self) -> int:
        """The code of a missing cell."""
        return int(self.encode(pd.Series([None], dtype=object), [])[0])

    def encode(
        self, column: pd.Series, complaints: list[Complaint], marks_missing: bool = False
    ) -> np.ndarray:
        """Return each row's code. With `marks_missing`, a missing cell gives `MISSING_MARK`."""
        cells = Cells.of(column, complaints)

        def code_of(text: str) -> int:
            code = self.codes.get(text, self.loose_codes.get(loosely(text)))
            return self.value_codes.get(by_value(text), -1) if code is None else code

        codes = np.array([code_of(text) for text in [*cells.texts, MISSING]], np.float32)
        pairs = zip(cells.texts, codes[:-1], strict=True)
        is_near = [code == -1 and self._looks_known(text) for text, code in pairs]
        near = "holds {}, which is read as a new level, though it looks like one of the fit."
        complaints += cells.complaints(is_near, near.format, None)
        if column.dtype.kind in "biuf":
            several = "holds {}, which may be any of several levels of the fit. Keep it as text."
            complaints += cells.complaints(codes[:-1] == _SEVERAL, several.format, None)
        if column.dtype.kind == "f":
            exact = 2.0**24 if "32" in str(column.dtype) else 2.0**53
            is_lost = (np.abs(np.array(cells.values, float)) > exact) & (codes[:-1] < 0)
            lost = "holds codes such as {} as floats, which drop digits. Keep them as text."
            complaints += cells.complaints(is_lost, lost.format, None)
        # An empty cell may be read as a level such as "None", and is then not missing.
        if marks_missing and codes[-1] == self.codes.get(MISSING, -1):
            texts, alike = [*cells.texts, MISSING], np.flatnonzero(codes == codes[-1])
            codes[[each for each in alike if by_value(texts[each]) == MISSING]] = MISSING_MARK
        codes[codes < 0] = self.unseen_code
        return codes[cells.positions]


class LevelCoder(Step, kind="categories_step"):
    """The step that gives each frequent level a code, and all rare levels one more."""

    label = "categories"

    vocabularies_: Annotated[list[Vocabulary], Key("vocabularies")]

    def learn(
        self,
        columns: Iterable[pd.Series],
        complaints: list[Complaint],
        row_ids: np.ndarray | None = None,
    ) -> np.ndarray:
        columns = list(columns)
        self.vocabularies_ = [Vocabulary(column, self.n_labeled, row_ids) for column in columns]
        self.slots_ = []
        for name, vocabulary in zip(self.forms, self.vocabularies_, strict=True):
            levels = [level or "missing" for level in vocabulary.codes]
            if vocabulary.has_rare_levels:
                levels.append(INFREQUENT)
            self.slots_.append(Slot(name, name, tuple(levels)))
        return self.encode(columns, [])

    def encode(self, columns: Iterable[pd.Series], complaints: list[Complaint]) -> np.ndarray:
        pairs = zip(self.vocabularies_, columns, strict=True)
        return np.array([each.encode(column, complaints, True) for each, column in pairs]).T

    @property
    def blanks(self) -> list[float]:
        return [vocabulary.missing_code for vocabulary in self.vocabularies_]

    def encode_plain(self, cells: list[object]) -> np.ndarray | None:
        codes = [
            vocabulary.codes.get(str(cell)) if type(cell) in (str, int, bool) else None
            for vocabulary, cell in zip(self.vocabularies_, cells, strict=True)
        ]
        return (
            None if None in codes or MISSING in map(str, cells) else np.array([codes], np.float32)
        )

    def lost_in(self, labeled: Iterable[pd.Series]) -> Iterator[str]:
        for name, vocabulary, column in zip(self.forms, self.vocabularies_, labeled, strict=True):
            is_uncoded = ~np.isin(vocabulary.encode(column, []), [*vocabulary.codes.values()])
            n_rows, n_uncoded = len(column), is_uncoded.sum()
            if n_uncoded <= MATERIAL_SHARE * n_rows:
                continue
            cells = Cells.of(column)
            levels, positions = levels_of(cells), cells.positions
            if not frequent_labeled_levels(
                levels, positions, common_levels(levels, positions, None)
            ):
                continue
            # Beside a long tail, rare levels are ordinary: only a common one, or too many, count.
            commonest = max(count_levels(levels, positions[is_uncoded]).values())
            n_allowed = binom.isf(_CHANCE, n_rows, vocabulary.rare_share) + MATERIAL_SHARE * n_rows
            if n_uncoded > n_allowed or commonest > max(MATERIAL_SHARE * n_rows, MIN_ROWS - 1):
                yield name


class LevelCounter(Step, kind="counts_step"):
    """The step that encodes how common each row's level is, also for levels without a code.

    A level that is too rare to be kept counts as seen once.
    """

    label = "counts"

    # For each column, its counted levels as `by_value` gives them, and their counts.
    tables_: Annotated[list[tuple[np.ndarray, np.ndarray]], Key("tables")]
    scaling_: Annotated[list[tuple[float, float]], Key("scaling")]
    # For each column, how those levels are written, which an ONNX graph must know.
    spellings_: Annotated[dict[str, list[str]], Key("spellings")]

    def learn(
        self,
        columns: Iterable[pd.Series],
        complaints: list[Complaint],
        row_ids: np.ndarray | None = None,
    ) -> np.ndarray:
        self.slots_, self.tables_, self.scaling_, self.spellings_, outputs = [], [], [], {}, []
        for name, column in zip(self.forms, columns, strict=True):
            cells = Cells.of(column, complaints)
            keys = list(map(by_value, cells.texts))
            counts = count_levels(keys, cells.positions)
            common = common_levels(keys, cells.positions, row_ids) & counts.keys()
            kept = sorted(common, key=lambda key: (-counts[key], key))[:MAX_COUNTED]
            table = np.array(kept, object), np.array([counts[key] for key in kept], np.int64)
            written = count_levels(cells.texts, cells.positions).most_common()
            commonest = {by_value(text): text for text, _ in reversed(written)}
            self.spellings_[name] = [commonest[key] for key in kept]
            logs = _log_counts([*keys, MISSING], *table)[cells.positions]
            self.tables_.append(table)
            self.scaling_.append(center_and_scale(logs))
            self.slots_.append(Slot(name, f"{name}_count", is_derived=True))
            outputs.append(squash(logs, *self.scaling_[-1]))
        return np.array(outputs, np.float32).T

    def encode(self, columns: Iterable[pd.Series], complaints: list[Complaint]) -> np.ndarray:
        pairs = zip(self.forms, columns, strict=True)
        return np.array([self.encode_column(*pair, complaints) for pair in pairs], np.float32).T

    def encode_column(
        self, name: str, column: pd.Series, complaints: list[Complaint]
    ) -> np.ndarray:
        """Return the scaled logarithm of the count of each row's level."""
        position, cells = list(self.forms).index(name), Cells.of(column, complaints)
        keys = map(self.rules.level_key, [*cells.texts, MISSING])
        logs = _log_counts(keys, *self.tables_[position])
        return squash(logs[cells.positions], *self.scaling_[position])

    def counted_levels(self, name: str, column: pd.Series | None) -> tuple[list[str], int]:
        """Return the counted levels that can be named, and the number of the others.

        Only a model of an earlier release has others. It holds hashes, and needs the fit's
        `column` to name them.
        """
        texts = [MISSING, *self.spellings_.get(name, [])]
        texts += [] if column is None else Cells.of(column).texts
        counted = self.tables_[list(self.forms).index(name)][0]
        places = find_levels(map(self.rules.level_key, texts), counted)
        return list(compress(texts, places >= 0)), len(counted) - len(set(places) - {-1})


def _log_counts(keys: Iterable[str], levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the logarithm of one more than each key's count."""
    return np.log1p(np.r_[counts, 1][find_levels(keys, levels)])


class Category(Reading):
    """A column whose cells are levels."""

    name, holds_values, has_missing_marks = "category", False, False
    steps: ClassVar[tuple[type[Step], ...]] = (LevelCoder,)

    def parse(
        self, column: pd.Series, cells: Cells, n_labeled: int, complaints: list[Complaint]
    ) -> Parsed | None:
        return as_categorical(cells, n_labeled)


class ManyLevels(Category):
    """A category with more levels than can get a code, whose levels are counted as well."""

    name, steps = "category with counts", (LevelCounter, LevelCoder)


def category_of(cells: Cells) -> Category:
    """Return the kind of category that suits this number of levels."""
    return ManyLevels() if len(cells.values) > MAX_LEVELS else Category()


def has_common_level(cells: Cells, row_ids: np.ndarray | None = None) -> bool:
    """Return whether any level is common enough to be learned."""
    keys = list(map(by_value, cells.texts))  # X and the pool may spell a level differently.
    return bool(common_keys(keys, cells.positions, row_ids) - {MISSING})
