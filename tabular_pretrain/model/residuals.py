"""What labels say beyond their predictions, summed up so that no row need be kept."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..support.parts import Key, Part
from ..tables.hashing import level_hashes
from .targets.statistics import effective_rows, moments, unit_of

_STEEPEST = 2.0  # or predictions that hardly vary would be blown up
_FEWEST_IN_A_LEVEL = 3  # so that a file shows no single row
_MOST_CELLS = 2**14  # of the levels' tally, which keeps a file small


def sums_by(codes: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """(n, ...) -> (n_groups, ...)"""
    places = codes, np.arange(len(codes))
    return sparse.csr_array((np.ones(len(codes)), places), (n_groups, len(codes))) @ values


@dataclass(frozen=True)
class Tally(Part, kind="tally"):
    """Residuals by group."""

    counts: Annotated[np.ndarray, Key("counts")]  # (n_groups,): effective rows
    means: Annotated[np.ndarray, Key("means")]  # (n_groups, width)
    deviations: Annotated[np.ndarray, Key("deviations")]  # the same

    def take(self, groups: np.ndarray) -> Self:
        """-1 is a group without rows."""
        parts = self.counts, self.means, self.deviations
        return type(self)(*(np.r_[x, np.zeros((1, *x.shape[1:]))][groups] for x in parts))


@dataclass(frozen=True)
class Sample:
    """Labelled rows, beside predictions by models that had not seen their labels."""

    truths: np.ndarray  # (n, width): classes one-hot, or a quantity
    predicted: np.ndarray  # the same
    weights: np.ndarray
    groups: np.ndarray  # whose rows may err together

    def __len__(self) -> int:
        return len(self.truths)

    @property
    def slopes(self) -> np.ndarray:
        """(width,): the weights of the predictions that leave the least variance, as in PPI++."""
        unit = unit_of(self.truths)
        truths, predicted = (
            (each - np.average(each, 0, self.weights)) / unit
            for each in (self.truths, self.predicted)
        )
        shared, own = self.weights @ (truths * predicted), self.weights @ predicted**2
        return np.divide(shared, own, out=np.zeros(len(own)), where=own > 0).clip(0, _STEEPEST)

    @property
    def residuals(self) -> np.ndarray:
        return self.truths - self.slopes * self.predicted

    def n_effective(self, values: np.ndarray) -> float:
        """How many independent rows of equal weight would tell the mean of `values` as well."""
        codes, groups = pd.factorize(self.groups)
        n_rows = effective_rows(self.weights)
        if len(groups) == len(self):
            return n_rows
        parts = self.weights[:, None] * (values - moments(values, self.weights)[0])
        parts /= unit_of(parts)
        n_groups = effective_rows(np.bincount(codes, self.weights))
        if not (together := np.square(sums_by(codes, parts, len(groups))).sum()):
            return n_groups
        return min(max(n_rows * np.square(parts).sum() / together, n_groups), n_rows)


def tally(residuals: np.ndarray, weights: np.ndarray, codes: np.ndarray, n_groups: int) -> Tally:
    totals, squares = (np.bincount(codes, each, n_groups) for each in (weights, weights**2))
    shares = (weights / totals[codes])[:, None]
    means, unit = sums_by(codes, shares * residuals, n_groups), unit_of(residuals)
    variances = sums_by(codes, shares * ((residuals - means[codes]) / unit) ** 2, n_groups)
    return Tally(totals**2 / np.where(squares > 0, squares, 1), means, unit * np.sqrt(variances))


def tally_levels(sample: Sample, frame: pd.DataFrame) -> tuple[np.ndarray, Tally]:
    """Of the commonest values of all columns, with their `level_keys`. `frame` has the rows."""
    found = Tally(np.zeros(0), sample.truths[:0], sample.truths[:0])
    if not len(sample):
        return np.zeros(0, np.uint64), found
    keys = np.concatenate([level_hashes(name, cells) for name, cells in frame.items()])
    codes, levels = pd.factorize(keys)
    counts = np.bincount(codes)
    kept = np.argsort(-counts, kind="stable")[: _MOST_CELLS // sample.truths.shape[1]]
    kept = kept[counts[kept] >= _FEWEST_IN_A_LEVEL]
    by_column = pd.Index(kept).get_indexer(codes).reshape(-1, len(sample))
    residuals, found = sample.residuals, found.take(np.full(len(kept), -1))
    for places in by_column:
        rows = places >= 0
        own, own_codes = np.unique(places[rows], return_inverse=True)
        part = tally(residuals[rows], sample.weights[rows], own_codes, len(own))
        for name, values in vars(part).items():
            getattr(found, name)[own] = values
    return levels[kept], found
