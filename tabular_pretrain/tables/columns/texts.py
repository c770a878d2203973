"""Encoding a column of text as a few dozen numbers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ...support.parts import Key
from ...support.slicing import evenly_spaced, shuffled
from ..cells.complaints import Complaint
from ..cells.distinct import Cells, Notation, is_missing_mark
from ..cells.levels import MAX_LEVELS
from ..cells.rarity import MIN_ROWS
from ..layout import MISSING_MARK
from ..text.embeddings import Embeddings
from ..text.ngrams import Ngrams, text_blocks
from ..text.word_vectors import WordVectors
from ..text.words import MAX_CHARACTERS, are_sentences, have_words_in_common
from .reading import MANY_VALUES, Reading
from .steps import MATERIAL_SHARE, Slot, Step

# A column's language is learned from at most this many rows, to bound the time of a fit.
_MAX_TEXTS = 20_000
# Long texts take more time, so their characters are limited too.
_MAX_TOTAL_CHARACTERS = 4_000_000
# The labelled rows get at least this share of the weight, so that a large pool does not drown their
# words.
_LEAST_LABELED_SHARE = 0.25
# The logarithm of the length is scaled by this, so that it weighs less than the words.
_LENGTH_SCALE = 0.15


@dataclass(frozen=True)
class Texts:
    """The distinct texts of a column, and each row's position among them. Missing text is ""."""

    positions: np.ndarray
    values: list[str]

    @classmethod
    def of(cls, column: pd.Series, complaints: list[Complaint] | None = None) -> Self:
        cells = Cells.of(column, complaints)
        texts = [text[:MAX_CHARACTERS].strip() for text in cells.texts]
        texts = ["" if is_missing_mark(text) else text for text in texts]
        codes, values = pd.factorize(np.array([*texts, ""], object))
        return cls(codes[cells.positions], values.tolist())

    @property
    def lengths(self) -> np.ndarray:
        return np.array([len(text) for text in self.values])


def enough_to_learn_from(texts: list[str]) -> list[str]:
    """Return as many of the first texts as a fit learns a language from."""
    sizes = np.cumsum([len(text) for text in texts[:_MAX_TEXTS]])
    return texts[: np.searchsorted(sizes, _MAX_TOTAL_CHARACTERS)]


class TextReader(Step, kind="texts_step"):
    """The step that encodes text.

    Each column gives the main components of its n-grams, its mean word vector, its embedding if
    there is a `text_encoder`, and its length. An empty text counts as missing, and gives zeros.
    """

    label = "texts"

    embeddings: Annotated[Embeddings | None, Key("embeddings")]
    ngrams_: Annotated[list[Ngrams], Key("ngrams")]
    word_vectors_: Annotated[list[WordVectors], Key("word_vectors")]

    def __init__(
        self,
        forms: dict[str, str],
        notations: dict[str, Notation] | None = None,
        n_labeled: int = 0,
        embeddings: Embeddings | None = None,
    ) -> None:
        super().__init__(forms, notations, n_labeled)
        self.embeddings = embeddings

    def learn(
        self,
        columns: Iterable[pd.Series],
        complaints: list[Complaint],
        row_ids: np.ndarray | None = None,
    ) -> np.ndarray:
        every = [Texts.of(column, complaints) for column in columns]
        rows = self._rows_to_learn_from(every)
        learned = [self._learn_ngrams(texts, rows, row_ids) for texts in every]
        self.ngrams_ = [ngrams for ngrams, _, _ in learned]
        self.word_vectors_ = WordVectors.fit(
            [
                matrix[seen.searchsorted(texts.positions[rows])]
                for texts, (_, seen, matrix) in zip(every, learned, strict=True)
            ],
            [ngrams.single_words for ngrams in self.ngrams_],
        )
        self.slots_, outputs = [], []
        for number, (name, (_, seen, matrix)) in enumerate(zip(self.forms, learned, strict=True)):
            outputs.append(self._slots(number, every[number], seen, self._reduced(number, matrix)))
            parts = [*(f"text{n}" for n in range(outputs[-1].shape[1] - 1)), "length"]
            self.slots_ += [Slot(name, f"{name}_{part}", is_text=True) for part in parts]
        return np.hstack(outputs)

    def _rows_to_learn_from(self, every: list[Texts]) -> np.ndarray:
        """Sample the rows to learn from. Up to half are labelled, however large the pool is."""
        order = shuffled(len(every[0].positions))
        sizes = sum(texts.lengths[texts.positions] for texts in every)
        n_rows = int(min(_MAX_TEXTS, _MAX_TOTAL_CHARACTERS / max(np.mean(sizes), 1) + 1))
        first = order[order < self.n_labeled][: n_rows // 2]
        return pd.unique(np.r_[first, order[:n_rows]])[:n_rows]

    def _learn_ngrams(
        self, texts: Texts, rows: np.ndarray, row_ids: np.ndarray | None
    ) -> tuple[Ngrams, np.ndarray, sparse.csr_array]:
        """Return the n-grams of these rows, the positions of their texts, and their tf-idf."""
        seen = np.unique(texts.positions[rows])
        is_labeled = np.isin(seen, texts.positions[: self.n_labeled])
        # Without more weight, a topic that only the labelled rows have would get no component.
        boost = max(1.0, _LEAST_LABELED_SHARE * len(seen) / max(is_labeled.sum(), 1))
        ngrams, matrix = Ngrams.fit(
            [texts.values[place] for place in seen],
            np.where(is_labeled, boost, 1),
            pd.Index(seen).get_indexer(texts.positions),
            row_ids,
        )
        return ngrams, seen, matrix

    def _reduced(self, number: int, matrix: sparse.csr_array) -> np.ndarray:
        """Reduce the tf-idf matrix of column `number` to its components and mean word vectors."""
        blocks = self.ngrams_[number].components(matrix), self.word_vectors_[number](matrix)
        return np.hstack(blocks, dtype=np.float32)

    def _slots(
        self,
        number: int,
        texts: Texts,
        seen: np.ndarray | None = None,
        of_seen: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the slots of column `number`, with shape (n_rows, n_slots).

        A fit has already reduced the texts at the positions `seen`, and passes the result as
        `of_seen`.
        """
        name, places = list(self.forms)[number], np.arange(len(texts.values))
        rest = places if seen is None else np.setdiff1d(places, seen)
        blocks = [
            self._reduced(number, self.ngrams_[number].matrix(block))
            for block in text_blocks([texts.values[place] for place in rest])
            if block
        ]
        if seen is not None and of_seen is not None:
            blocks, rest = [*blocks, of_seen], np.r_[rest, seen]
        parts = [np.vstack(blocks)[rest.argsort()]]
        if self.embeddings and name in self.embeddings:
            parts.append(self.embeddings[name](texts.values))
        parts.append(_LENGTH_SCALE * np.log1p(texts.lengths)[:, None])
        slots = np.hstack(parts, dtype=np.float32)
        slots[texts.lengths == 0] = MISSING_MARK
        return slots[texts.positions]

    def encode(self, columns: Iterable[pd.Series], complaints: list[Complaint]) -> np.ndarray:
        every = (Texts.of(column, complaints) for column in columns)
        return np.hstack([self._slots(number, texts) for number, texts in enumerate(every)])

    def lost_in(self, labeled: Iterable[pd.Series]) -> Iterator[str]:
        for name, column, ngrams in zip(self.forms, labeled, self.ngrams_, strict=True):
            texts = Texts.of(column, [])
            rows = evenly_spaced(texts.positions, 1000)  # enough to judge a share by
            if ngrams.lacks_words_of([texts.values[place] for place in rows], MATERIAL_SHARE):
                yield name

    def words(self, frame: pd.DataFrame) -> tuple[sparse.csr_array, ...]:
        """Return each column's tf-idf matrix, with shape (n_rows, n_terms + n_pieces)."""
        parts = []
        for name, ngrams in zip(self.forms, self.ngrams_, strict=True):
            texts = Texts.of(frame[name], [])
            matrix = sparse.vstack([*map(ngrams.matrix, text_blocks(texts.values))], format="csr")
            parts.append(matrix[texts.positions])
        return tuple(parts)


class Text(Reading):
    """A column of prose, names or titles. Where its values repeat, it is a category as well."""

    name, steps, holds_values = "text", (TextReader,), False


def is_text(cells: Cells, n_labeled: int) -> bool:
    """Return whether the values are too many for a code each, and are made of recurring words."""
    n_present = int((cells.positions >= 0).sum())
    if len(texts := cells.texts) <= min(MAX_LEVELS, n_present / MIN_ROWS):
        return False
    if len(texts) <= MAX_LEVELS and are_sentences(texts):
        return True
    # The distinct values are in order of appearance, so those of the labelled rows come first.
    of_labeled = texts[: cells.positions[:n_labeled].max(initial=-1) + 1]
    return any(
        len(each) >= MANY_VALUES and have_words_in_common(each) for each in (texts, of_labeled)
    )
