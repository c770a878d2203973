"""A summary of the rows of a fit, from which rows like them can be made up."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.stats import norm, rankdata

from ..learn.rows import FeatureRows
from ..pretrain.layers.inputs import InputEncoding
from ..support.parts import Key, Part
from ..tables.layout import Layout
from ..tables.lost_columns import flat_columns
from ..tables.text.ngrams import leading_axes
from .word_effects import WordEffects

_N_SLICES, _N_FACTORS = 128, 16  # a small summary, since it goes into the file
_ROWS_PER_SLICE = 4  # so that no slice gives a row's value away
_MAX_ROWS, _MAX_ROWS_OF_TEXT = 1024, 512  # enough for that summary; words are slow to count
_FLAT = 0.05  # chosen rows are a few times more varied than the pool, but not twenty times


def slices_of(ordered: np.ndarray, n_slices: int, is_level: np.ndarray) -> np.ndarray:
    """Cut sorted columns into equal slices. Each gives its mean, or of levels its middle one."""
    edges, positions = np.linspace(0, len(ordered), n_slices + 1), np.arange(len(ordered))
    shares = np.diff(np.clip(edges[:, None] - positions, 0, 1), axis=0) * n_slices / len(ordered)
    middles = ((edges[:-1] + edges[1:]) / 2).astype(int)
    return np.where(is_level, ordered[middles], shares @ ordered).astype(np.float32)


def _is_level(layout: Layout, n_numbers: int) -> np.ndarray:
    return np.pad(list(map(bool, layout.levels)), (0, n_numbers - len(layout.levels)))


@dataclass
class TypicalRows(Part, kind="typical_rows"):
    """A Gaussian copula: each number's distribution alone, and a few factors that link them."""

    slices: Annotated[np.ndarray, Key("slices")]  # (n_slices, n_numbers)
    is_level: Annotated[np.ndarray, Key("is_level")]  # (n_numbers,)
    loadings: Annotated[np.ndarray, Key("loadings")]  # (n_factors, n_numbers)
    importances: Annotated[np.ndarray | None, Key(None)] = None  # of the fit's model, once asked

    @classmethod
    def of(cls, numbers: np.ndarray, layout: Layout) -> Self:
        numbers = numbers[:: -(-len(numbers) // _MAX_ROWS)]
        n_rows, is_level = len(numbers), _is_level(layout, numbers.shape[1])
        n_slices = int(np.clip(n_rows // _ROWS_PER_SLICE, 2, _N_SLICES))
        scores = norm.ppf((np.arange(2 * n_rows) + 1) / (2 * n_rows + 1)).astype(np.float32)
        scores = scores[(2 * rankdata(numbers, axis=0) - 2).astype(int)]
        scores = (scores - scores.mean(axis=0)) / scores.std(axis=0).clip(1e-3)
        axes = leading_axes(scores, min(_N_FACTORS, n_slices))
        loadings = (axes * (scores @ axes).std(axis=0)).T
        return cls(slices_of(np.sort(numbers, axis=0), n_slices, is_level), is_level, loadings)

    @classmethod
    def of_fit(
        cls, labeled: FeatureRows, pool: FeatureRows, effects: WordEffects | None, layout: Layout
    ) -> Self:
        """With each text's word effects after its compact row, as a `ServedModel` has them."""
        is_alike = len(pool) >= len(labeled) and not flat_columns(
            labeled.compact, pool.compact, layout, _FLAT
        )
        rows = pool if is_alike else labeled
        rows = rows[:: -(-len(rows) // (_MAX_ROWS_OF_TEXT if effects else _MAX_ROWS))]
        extras = [effects.by_column(rows.words)] if effects else []
        return cls.of(np.hstack([rows.compact, *extras], dtype=np.float32), layout)

    @classmethod
    def guessed(cls, inputs: InputEncoding, layout: Layout, n_numbers: int) -> Self:
        """For a file without one: unrelated columns, from the means of the network's inputs."""
        known = inputs.slots, inputs.mean, inputs.variances, inputs.starts, inputs.widths
        slots, means, variances, starts, widths = (each.cpu().numpy() for each in known)
        shares = (np.arange(_N_SLICES) + 0.5) / _N_SLICES
        slices = np.zeros((_N_SLICES, n_numbers), np.float32)
        for slot, levels in enumerate(layout.levels):
            units = np.flatnonzero(slots == slot)  # a number's own comes before its bins
            if levels:
                slices[:, slot] = means[units].cumsum()[:-1].searchsorted(shares)
            elif len(bins := units[1:]):
                # A bin's mean is how much of the column lies beyond it.
                edges = np.r_[starts[bins], starts[bins[-1]] + widths[bins[-1]]]
                slices[:, slot] = edges[(1 - means[bins]).searchsorted(shares)]
            else:
                slices[:, slot] = means[units[0]] + variances[units[0]] ** 0.5 * norm.ppf(shares)
        return cls(slices, _is_level(layout, n_numbers), np.zeros((0, n_numbers), np.float32))

    def rows(self, n_rows: int) -> np.ndarray:
        """Always the same. A number takes each of `n_rows` slices once, which keeps its mean."""
        rng, (n_factors, n_numbers) = np.random.default_rng(0), self.loadings.shape
        own = np.sqrt((1 - np.square(self.loadings).sum(axis=0)).clip(0))
        scores = rng.standard_normal((n_rows, n_factors)) @ self.loadings
        scores += rng.standard_normal((n_rows, n_numbers)) * own
        ranks = scores.argsort(axis=0).argsort(axis=0)
        return np.take_along_axis(slices_of(self.slices, n_rows, self.is_level), ranks, axis=0)
