"""A summary of the rows of a fit, from which rows like them can be made up.

Explanations compare a row with such rows, so a saved model needs no training row to explain.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.stats import norm, rankdata

from ..support.parts import Key, Part
from ..tables.layout import Layout
from ..tables.text.ngrams import leading_axes

N_SLICES = 128  # few, since the summary goes into the file
_N_FACTORS = 16
_ROWS_PER_SLICE = 4  # so that no slice gives a single row's value away


@dataclass(frozen=True)
class TypicalRows(Part, kind="typical_rows"):
    """A Gaussian copula: the distribution of each network input, and a few factors that link them.

    Attributes
    ----------
    slices : array of shape (n_slices, n_inputs)
        Each input's sorted values, cut into equal slices. See `slice_summaries`.
    is_level : bool array of shape (n_inputs,)
        Which inputs are category codes.
    loadings : array of shape (n_factors, n_inputs)
    """

    slices: Annotated[np.ndarray, Key("slices")]
    is_level: Annotated[np.ndarray, Key("is_level")]
    loadings: Annotated[np.ndarray, Key("loadings")]

    @classmethod
    def fit(cls, inputs: np.ndarray, layout: Layout) -> Self:
        """Summarise rows as `NetworkInputs` gives them, with no value missing."""
        n_rows, is_level = len(inputs), level_mask(layout, inputs.shape[1])
        n_slices = int(np.clip(n_rows // _ROWS_PER_SLICE, 2, N_SLICES))
        # Tied values share a rank that may end in a half, so the table has an entry for each half.
        normal = norm.ppf((np.arange(2 * n_rows) + 1) / (2 * n_rows + 1)).astype(np.float32)
        normal = normal[(2 * rankdata(inputs, axis=0) - 2).astype(int)]
        normal = (normal - normal.mean(axis=0)) / normal.std(axis=0).clip(1e-3)
        axes = leading_axes(normal, min(_N_FACTORS, n_slices))
        loadings = (axes * (normal @ axes).std(axis=0)).T
        return cls(slice_summaries(np.sort(inputs, axis=0), n_slices, is_level), is_level, loadings)

    def rows(self, n_rows: int) -> np.ndarray:
        """Return made-up rows, which are the same in every call.

        Each input takes each of `n_rows` slices once, which keeps its mean.
        """
        rng, (n_factors, n_inputs) = np.random.default_rng(0), self.loadings.shape
        own_deviation = np.sqrt((1 - np.square(self.loadings).sum(axis=0)).clip(0))
        normal = rng.standard_normal((n_rows, n_factors)) @ self.loadings
        normal += rng.standard_normal((n_rows, n_inputs)) * own_deviation
        ranks = normal.argsort(axis=0).argsort(axis=0)
        slices = slice_summaries(self.slices, n_rows, self.is_level)
        return np.take_along_axis(slices, ranks, axis=0)


def slice_summaries(ordered: np.ndarray, n_slices: int, is_level: np.ndarray) -> np.ndarray:
    """Cut sorted columns into equal slices. Return each slice's mean, or its middle level."""
    edges, positions = np.linspace(0, len(ordered), n_slices + 1), np.arange(len(ordered))
    shares = np.diff(np.clip(edges[:, None] - positions, 0, 1), axis=0) * n_slices / len(ordered)
    middles = ((edges[:-1] + edges[1:]) / 2).astype(int)
    return np.where(is_level, ordered[middles], shares @ ordered).astype(np.float32)


def level_mask(layout: Layout, n_inputs: int) -> np.ndarray:
    """Return which of a network's inputs are category codes."""
    return np.pad(list(map(bool, layout.levels)), (0, n_inputs - len(layout.levels)))
