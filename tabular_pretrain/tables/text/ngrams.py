"""The language of one column, learned from its own cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ...support.parts import Key, Part
from .words import MAX_CHARACTERS, words_of

N_COMPONENTS = 24  # few, so that a text does not outweigh the other columns
MAX_TERMS, MAX_PIECES = 10_000, 6000  # their axes then take 1.5 MB of a file
_CHARACTERS_PER_BLOCK = 2**20  # bounds the memory of the lists of words


def _terms_in(words: list[str]) -> list[str]:
    return words + [" ".join(pair) for pair in pairwise(words)]


def _pieces_in(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[n : n + size] for size in (3, 4) for n in range(len(padded) - size + 1)]


def _counter(analyzer: object, vocabulary: list[str] | None = None) -> CountVectorizer:
    return CountVectorizer(analyzer=analyzer, vocabulary=vocabulary, dtype=np.float32)


def _by_word(cells: list[list[str]]) -> tuple[sparse.csr_array, list[str]]:
    """Each cell's counts of the distinct words, so that a word is cut into pieces only once."""
    codes, words = pd.factorize(np.array(list(chain.from_iterable(cells)), object))
    starts = np.cumsum([0, *map(len, cells)])
    counts = np.ones(len(codes), np.float32), codes, starts
    return sparse.csr_array(counts, shape=(len(cells), len(words))), words.tolist()


def _weighted(counts: list[sparse.csr_array], weights: np.ndarray) -> sparse.csr_array:
    """tf-idf, with terms and pieces each of length 1 / sqrt(2)."""
    halves = []
    for part, own in zip(counts, np.split(weights, [counts[0].shape[1]]), strict=True):
        part = sparse.csr_array(part).sorted_indices()
        part.data = (1 + np.log(part.data)) * own[part.indices]
        halves.append(normalize(part, copy=False) if part.nnz else part)
    return sparse.hstack(halves, format="csr") * np.float32(0.5**0.5)


def _commonest(
    counts: sparse.csr_array, n_rows: np.ndarray, emphasis: np.ndarray, most: int
) -> np.ndarray:
    """What one row alone has says nothing about others, and may be private."""
    is_present = (counts > 0).T
    is_shared = is_present @ n_rows > 1
    order = np.argsort(-(is_present @ emphasis) * is_shared, kind="stable")
    return np.sort(order[: min(most, is_shared.sum())])


def in_blocks(texts: list[str]) -> Iterator[list[str]]:
    sizes = np.minimum([len(text) + 20 for text in texts], MAX_CHARACTERS)
    ends = np.flatnonzero(np.diff(np.cumsum(sizes) // _CHARACTERS_PER_BLOCK)) + 1
    return (texts[start:stop] for start, stop in pairwise([0, *ends, len(texts)]))


@dataclass(frozen=True)
class Ngrams(Part, kind="ngrams"):
    """Terms are words and pairs of them. Pieces are three or four characters of a word."""

    terms: Annotated[list[str], Key("terms")]
    pieces: Annotated[list[str], Key("pieces")]
    weights: Annotated[np.ndarray, Key("weights")]  # inverse document frequencies
    axes: Annotated[np.ndarray, Key("axes")]  # (n_terms + n_pieces, n_components)

    @classmethod
    def fit(
        cls, texts: list[str], n_rows: np.ndarray, emphasis: np.ndarray
    ) -> tuple[Self, sparse.csr_array]:
        """And their `matrix`. Each text stands in `n_rows`, and counts `emphasis` times."""
        cells = [words_of(text) for text in texts]
        by_word, words = _by_word(cells)
        names: list[list[str]] = [[], []]
        counts = [by_word, by_word]
        if words:
            terms, pieces = _counter(_terms_in), _counter(_pieces_in)
            counts = [terms.fit_transform(cells), by_word @ pieces.fit_transform(words)]
            for n, (counter, most) in enumerate([(terms, MAX_TERMS), (pieces, MAX_PIECES)]):
                kept = _commonest(counts[n], n_rows, emphasis, most)
                names[n], counts[n] = (
                    counter.get_feature_names_out()[kept].tolist(),
                    counts[n][:, kept],
                )
        n_texts_with = np.concatenate([(part > 0).T @ emphasis for part in counts])
        weights = (1 + np.log((1 + emphasis.sum()) / (1 + n_texts_with))).astype(np.float32)
        matrix = _weighted(counts, weights)
        stretched = sparse.diags_array(np.sqrt(emphasis, dtype=np.float32)) @ matrix
        return cls(names[0], names[1], weights, leading_axes(stretched, N_COMPONENTS)), matrix

    @property
    def single_words(self) -> np.ndarray:
        return np.flatnonzero([" " not in term for term in self.terms])

    @cached_property
    def _counters(self) -> tuple[CountVectorizer, CountVectorizer]:
        return _counter(_terms_in, self.terms), _counter(_pieces_in, self.pieces)

    def matrix(self, texts: list[str]) -> sparse.csr_array:
        """(n, n_terms + n_pieces)"""
        cells = [words_of(text) for text in texts]
        (by_word, words), (terms, pieces) = _by_word(cells), self._counters
        counts = [sparse.csr_array((len(cells), 0), dtype=np.float32)] * 2
        if self.terms:
            counts[0] = terms.transform(cells)
        if self.pieces:
            counts[1] = by_word @ pieces.transform(words)
        return _weighted(counts, self.weights)

    def components(self, matrix: sparse.csr_array) -> np.ndarray:
        """Of unit length, or zero where no term or piece is known."""
        return unit_length(matrix @ self.axes)

    def lacks_words_of(self, texts: list[str], share: float) -> bool:
        """Any that at least this share of them have."""
        cells = [list(set(words_of(text))) for text in texts]
        by_word, words = _by_word(cells)
        is_common = by_word.sum(axis=0) >= max(3, share * len(texts))
        return not set(np.array(words, object)[is_common]) <= set(self.terms)


def unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-6)


def leading_axes(matrix: np.ndarray | sparse.csr_array, most: int) -> np.ndarray:
    """(n_columns, at most `most`), without those that are rounding error."""
    if not min(matrix.shape):
        return np.zeros((matrix.shape[1], 0), np.float32)
    n_axes = min(most, *matrix.shape)
    _, sizes, axes = randomized_svd(matrix, n_axes, n_iter=3, random_state=0)
    return np.ascontiguousarray(axes[sizes > 1e-3 * sizes[0]].T, np.float32)
