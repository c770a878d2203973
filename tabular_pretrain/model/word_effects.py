"""The part of a raw score that comes straight from the words of text columns."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from scipy import sparse

from ..support.parts import Key, Part

Words = tuple[sparse.csr_array, ...]  # for each text column, its tf-idf matrix, (n, n_ngrams)


@dataclass(frozen=True)
class WordEffects(Part, kind="word_effects"):
    """A linear model of the n-grams, which gives 0 for the mean labelled row.

    The student sees only a few components of a text, so it could not learn the effects of single
    words from its teachers. It learns the rest of their raw scores, and these effects are added.

    Attributes
    ----------
    weights : list of arrays of shape (n_ngrams, width)
        One for each text column.
    offset : array of shape (width,)
    of_missing : array of shape (n_text_columns, width), or 0
        What each column adds to a row that lacks its text.
    """

    weights: Annotated[list[np.ndarray], Key("weights")]
    offset: Annotated[np.ndarray, Key("offset")]
    of_missing: Annotated[np.ndarray | float, Key("of_missing")] = 0.0

    @classmethod
    def centered_on(cls, words: Words, weights: list[np.ndarray]) -> Self:
        """Return the effects with an offset that makes their mean over these rows 0."""
        return cls(weights, -cls(weights, np.zeros(1))(words).mean(axis=0))

    def with_mean_for_missing(
        self, words: Words, missing: np.ndarray, is_maskable: np.ndarray
    ) -> Self:
        """Return the effects in which a missing text adds the mean of the texts in these rows.

        `missing` is (n, n_text_columns). Where a column is not maskable, its missingness is
        informative, and a missing text adds nothing, as the teachers learned it.
        """
        totals = self.by_column(words).sum(axis=0).reshape(len(self.weights), -1)
        means = totals / (~missing).sum(axis=0).clip(1)[:, None]
        return replace(self, of_missing=means * is_maskable[:, None])

    def __call__(self, words: Words, missing: np.ndarray | None = None) -> np.ndarray:
        """Return what the words of all columns add to the raw scores, of shape (n, width)."""
        return sum(np.hsplit(self.by_column(words, missing), len(self.weights)), self.offset)

    def by_column(self, words: Words, missing: np.ndarray | None = None) -> np.ndarray:
        """Return each column's effects side by side, (n, n_text_columns * width), with no offset.

        The texts that `missing`, (n, n_text_columns), marks get `of_missing`, whatever their words.
        """
        effects = np.stack([x @ own for x, own in zip(words, self.weights, strict=True)], axis=1)
        if missing is not None:
            effects = np.where(missing[:, :, None], self.of_missing, effects)
        return effects.reshape(len(effects), effects.shape[1] * effects.shape[2])

    def times(self, factors: np.ndarray | float) -> Self:
        """Return the effects multiplied by one factor, or by one for each raw score."""
        weights = [(each * factors).astype(np.float32) for each in self.weights]
        return type(self)(weights, self.offset * factors, self.of_missing * factors)
