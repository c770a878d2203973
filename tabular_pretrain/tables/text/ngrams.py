"""The tf-idf of a column's words and pieces of words, and its main components."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ...support.parts import Key, Part, State
from ..cells.rarity import MIN_ROWS, is_common
from .words import MAX_CHARACTERS, words_of

# These are few enough that a text does not outweigh the other columns.
N_COMPONENTS = 24
# The axes of this many terms take 1 MB of a file.
MAX_TERMS = 10_000
# The axes of this many pieces take another 0.6 MB.
MAX_PIECES = 6000
# Texts are read in blocks of this size, to bound the memory that their lists of words take.
_CHARACTERS_PER_BLOCK = 2**20


def _terms_in(words: list[str]) -> list[str]:
    """Return the words, and each pair of neighbouring words."""
    return words + [" ".join(pair) for pair in pairwise(words)]


def _pieces_in(word: str) -> list[str]:
    """Return every run of three or four characters in a word with a space on each side."""
    padded = f" {word} "
    return [padded[n : n + size] for size in (3, 4) for n in range(len(padded) - size + 1)]


def _count_known(lists: Iterable[list[str]], positions: dict[str, int]) -> sparse.csr_array:
    """Count the items of each list that `positions` knows. Shape (n_lists, len(positions))."""
    found = [[positions[item] for item in items if item in positions] for items in lists]
    starts = np.cumsum([0, *map(len, found)], dtype=np.int32)
    columns = np.fromiter(chain.from_iterable(found), np.int32)
    ones = np.ones(len(columns), np.float32)
    counts = sparse.csr_array((ones, columns, starts), shape=(len(found), len(positions)))
    counts.sum_duplicates()
    return counts


def _by_word(cells: list[list[str]]) -> tuple[sparse.csr_array, list[str]]:
    """Return each cell's counts of the distinct words, and those words.

    With these, a word is cut into pieces only once.
    """
    codes, words = pd.factorize(np.array(list(chain.from_iterable(cells)), object))
    starts = np.cumsum([0, *map(len, cells)])
    counts = np.ones(len(codes), np.float32), codes, starts
    return sparse.csr_array(counts, shape=(len(cells), len(words))), words.tolist()


def _weighted(counts: list[sparse.csr_array], weights: np.ndarray) -> sparse.csr_array:
    """Return the tf-idf of the counts of terms and of pieces, each half of length 1 / sqrt(2)."""
    halves = []
    for part, own in zip(counts, np.split(weights, [counts[0].shape[1]]), strict=True):
        part = sparse.csr_array(part).sorted_indices()
        part.data = (1 + np.log(part.data)) * own[part.indices]
        halves.append(normalize(part, copy=False) if part.nnz else part)
    return sparse.hstack(halves, format="csr") * np.float32(0.5**0.5)


def _commonest(
    counts: sparse.csr_array, is_allowed: np.ndarray, emphasis: np.ndarray, most: int
) -> np.ndarray:
    """Return the positions of the `most` allowed n-grams that the most texts have, in order."""
    order = np.argsort(-((counts > 0).T @ emphasis) * is_allowed, kind="stable")
    return np.sort(order[: min(most, is_allowed.sum())])


def text_blocks(texts: list[str]) -> Iterator[list[str]]:
    """Split texts into consecutive blocks with a bounded number of characters."""
    sizes = np.minimum([len(text) + 20 for text in texts], MAX_CHARACTERS)
    ends = np.flatnonzero(np.diff(np.cumsum(sizes) // _CHARACTERS_PER_BLOCK)) + 1
    return (texts[start:stop] for start, stop in pairwise([0, *ends, len(texts)]))


@dataclass(frozen=True)
class Ngrams(Part, kind="ngrams"):
    """A column's vocabulary, with its tf-idf weights and principal axes.

    Terms are words and pairs of words. Pieces are three or four characters of a word.
    """

    terms: Annotated[list[str], Key("terms")]
    pieces: Annotated[list[str], Key("pieces")]
    weights: Annotated[np.ndarray, Key("weights")]  # inverse document frequencies
    axes: Annotated[np.ndarray, Key("axes")]  # (n_terms + n_pieces, n_components)

    # These are built with the object, so that reading a text is quick and changes nothing.
    _term_positions: dict[str, int] = field(init=False, repr=False)
    _piece_positions: dict[str, int] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        for name, items in ("_term_positions", self.terms), ("_piece_positions", self.pieces):
            object.__setattr__(self, name, {item: n for n, item in enumerate(items)})

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**cls.attributes_in(state))

    @classmethod
    def fit(
        cls,
        texts: list[str],
        emphasis: np.ndarray,
        positions: np.ndarray,
        row_ids: np.ndarray | None = None,
    ) -> tuple[Self, sparse.csr_array]:
        """Learn the n-grams of distinct texts. Return them, with the `matrix` of those texts.

        Each text has the weight `emphasis`. `positions` gives each row's text, or -1, and serves
        with `row_ids` to leave out the n-grams of fewer than five rows.
        """
        cells = [words_of(text) for text in texts]
        by_word, words = _by_word(cells)
        names: list[list[str]] = [[], []]
        counts = [by_word, by_word]
        if words:
            terms, pieces = (
                CountVectorizer(analyzer=each, dtype=np.float32) for each in (_terms_in, _pieces_in)
            )
            counts = [terms.fit_transform(cells), by_word @ pieces.fit_transform(words)]
            for n, (counter, most) in enumerate([(terms, MAX_TERMS), (pieces, MAX_PIECES)]):
                is_allowed = is_common(sparse.csr_array(counts[n]), positions, row_ids)
                kept = _commonest(counts[n], is_allowed, emphasis, most)
                names[n] = counter.get_feature_names_out()[kept].tolist()
                counts[n] = counts[n][:, kept]
        n_texts_with = np.concatenate([(part > 0).T @ emphasis for part in counts])
        weights = (1 + np.log((1 + emphasis.sum()) / (1 + n_texts_with))).astype(np.float32)
        matrix = _weighted(counts, weights)
        stretched = sparse.diags_array(np.sqrt(emphasis, dtype=np.float32)) @ matrix
        return cls(names[0], names[1], weights, leading_axes(stretched, N_COMPONENTS)), matrix

    @property
    def single_words(self) -> np.ndarray:
        """The positions of the terms that are one word."""
        return np.flatnonzero([" " not in term for term in self.terms])

    def matrix(self, texts: list[str]) -> sparse.csr_array:
        """Return the tf-idf of these texts, with shape (n_texts, n_terms + n_pieces)."""
        cells = [words_of(text) for text in texts]
        by_word, words = _by_word(cells)
        terms = _count_known(map(_terms_in, cells), self._term_positions)
        pieces = by_word @ _count_known(map(_pieces_in, words), self._piece_positions)
        return _weighted([terms, pieces], self.weights)

    def components(self, matrix: sparse.csr_array) -> np.ndarray:
        """Project tf-idf rows on the axes, to unit length. A row with nothing known gives zero."""
        return unit_length(matrix @ self.axes)

    def lacks_words_of(self, texts: list[str], share: float) -> bool:
        """Return whether a word that at least `share` of these texts have is not in the terms."""
        cells = [list(set(words_of(text))) for text in texts]
        by_word, words = _by_word(cells)
        is_frequent = by_word.sum(axis=0) >= max(MIN_ROWS, share * len(texts))
        return not set(np.array(words, object)[is_frequent]) <= set(self.terms)


def unit_length(rows: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, and leave rows of zeros as they are."""
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-6)


def leading_axes(matrix: np.ndarray | sparse.csr_array, most: int) -> np.ndarray:
    """Return the leading right singular vectors, with shape (n_columns, at most `most`).

    Those that are only rounding error are left out.
    """
    if not min(matrix.shape):
        return np.zeros((matrix.shape[1], 0), np.float32)
    n_axes = min(most, *matrix.shape)
    _, sizes, axes = randomized_svd(matrix, n_axes, n_iter=3, random_state=0)
    return np.ascontiguousarray(axes[sizes > 1e-3 * sizes[0]].T, np.float32)
