"""Word vectors, which are learned from how often words stand in the same row."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from scipy import sparse

from ...support.parts import Key, Part
from .ngrams import leading_axes, unit_length

# These are few enough that a text does not outweigh the other columns.
N_DIMENSIONS = 40
# The table of pairs grows as the square of this.
_MAX_WORDS = 4000
# A pair that shares fewer rows than this may be chance, and is weighted down in proportion.
_ENOUGH_COOCCURRENCES = 5


def association(is_present: sparse.csr_array) -> sparse.csr_array:
    """Return the positive pointwise mutual information of each pair of words.

    `is_present` holds 0 and 1 in shape (n_rows, n_words). The result has shape (n_words, n_words).
    """
    pairs = (is_present.T @ is_present).tocoo()
    totals = pairs.sum(axis=1)
    expected = totals[pairs.row] * (totals[pairs.col] / totals.sum())
    trust = np.minimum(pairs.data / _ENOUGH_COOCCURRENCES, 1) * (pairs.row != pairs.col)
    pairs.data = trust * np.log(pairs.data / expected).clip(0)
    pairs.eliminate_zeros()
    return pairs.tocsr()


@dataclass(frozen=True)
class WordVectors(Part, kind="word_vectors"):
    """The vectors of one column's words. Words in similar contexts get similar vectors."""

    # The positions of the words among the column's n-grams.
    positions: Annotated[np.ndarray, Key("positions")]
    vectors: Annotated[np.ndarray, Key("vectors")]  # (n_words, n_dimensions)
    center: Annotated[np.ndarray, Key("center")]
    spread: Annotated[float, Key("spread")]

    @classmethod
    def fit(cls, matrices: list[sparse.csr_array], words: list[np.ndarray]) -> list[Self]:
        """Learn the vectors of all text columns together, and return those of each column.

        `matrices` holds each column's tf-idf for the same rows, and `words` the positions of its
        single words.
        """
        pairs = zip(matrices, words, strict=True)
        is_present = sparse.hstack([x[:, own] > 0 for x, own in pairs], "csr", np.float32)
        kept = np.sort(np.argsort(-is_present.sum(axis=0), kind="stable")[:_MAX_WORDS])
        associated = association(is_present[:, kept])
        reduced = associated @ leading_axes(associated, N_DIMENSIONS)
        # The root of each singular value, so that the leading ones do not drown the rest.
        vectors = unit_length(reduced / np.linalg.norm(reduced, axis=0) ** 0.5)
        columns = np.repeat(np.arange(len(words)), list(map(len, words)))[kept]
        positions = np.concatenate(words)[kept]
        origin = np.zeros(vectors.shape[1], vectors.dtype)
        return [
            cls(positions[columns == n], vectors[columns == n], origin, 1.0)._scaled(x)
            for n, x in enumerate(matrices)
        ]

    def _scaled(self, matrix: sparse.csr_array) -> Self:
        """Return a copy whose output for these rows is centred and has a total variance of 1."""
        means = self(matrix)
        if not len(means := means[means.any(axis=1)]):
            return self
        spread = max(float(means.var(axis=0).sum()) ** 0.5, 0.1)
        return replace(self, center=means.mean(axis=0), spread=spread)

    def __call__(self, matrix: sparse.csr_array) -> np.ndarray:
        """Return the scaled direction of each text's mean vector, or zero if no word is known."""
        means = unit_length(matrix[:, self.positions] @ self.vectors)
        return (means - self.center) * means.any(axis=1, keepdims=True) / np.float32(self.spread)
