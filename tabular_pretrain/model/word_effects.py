"""The part of a score that comes straight from the words."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy import sparse

from ..support.parts import Key, Part

Words = tuple[sparse.csr_array, ...]  # the n-grams of each text column


@dataclass(frozen=True)
class WordEffects(Part, kind="word_effects"):
    """A linear model of the n-grams, which is 0 for the mean labelled row.

    The student sees a text only reduced, so it could not learn this from its teachers. It learns
    the rest of their score, and this is added to what it says.
    """

    weights: Annotated[list[np.ndarray], Key("weights")]  # for each column, (n_ngrams, width)
    offset: Annotated[np.ndarray, Key("offset")]  # (width,)

    @classmethod
    def centered_on(cls, words: Words, weights: list[np.ndarray]) -> Self:
        return cls(weights, -cls(weights, np.zeros(1))(words).mean(axis=0))

    def __call__(self, words: Words) -> np.ndarray:
        """(n, width)"""
        return sum((each @ own for each, own in zip(words, self.weights, strict=True)), self.offset)

    def by_column(self, words: Words) -> np.ndarray:
        """(n, n_columns * width), without the offset."""
        return np.hstack([each @ own for each, own in zip(words, self.weights, strict=True)])

    def times(self, factors: np.ndarray | float) -> Self:
        weights = [(each * factors).astype(np.float32) for each in self.weights]
        return type(self)(weights, self.offset * factors)
