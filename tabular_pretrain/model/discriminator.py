"""Telling labelled rows from those of the pool."""

import warnings
from typing import Annotated, Self

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from ..pretrain.layers.part import ModulePart
from ..support.parts import Key

_N_HIDDEN = 128  # random units, for gaps that no column shows by itself
_DEVIATION_OF_UNITS, _GAIN_OF_HIDDEN = 4.0, 6.0  # under which the penalty below suits both
_INVERSE_PENALTY = 0.1  # smooth, since a cut deep in the tail rests on a few labels
_N_FOLDS = 4  # each fit is near enough to their mean
# A region lies beyond the labels if its share of the pool is this many times its share of them.
# Chance gives that less than once in ten thousand fits, and chosen rows stay short of it.
_TIMES_RARER = 12
_MOST_LABELS_BEYOND, _MOST_SHARE_BEYOND = 10, 0.025  # more can speak for a region
_CHANCE = 0.002  # of a false alarm
_LEAST_SHARE = 0.05  # of the pool; a smaller region is left to the check of ranges


def share_missed_by_chance(n_rows: float) -> float:
    """The most of the pool that so many random rows may miss altogether."""
    return 1 - _CHANCE ** (1 / n_rows)


def independent_rows(values: np.ndarray, groups: np.ndarray) -> float:
    """How many would say as much about their mean, by Kish's design effect."""
    sums, n_groups = np.bincount(groups, values - values.mean()), groups.max() + 1
    effect = float(sums @ sums / (len(values) * values.var() or 1))
    return float(np.clip(len(values) / max(effect, 1), n_groups, len(values)))


def edge_of(of_labeled: np.ndarray, of_pool: np.ndarray, n_independent: float) -> float | None:
    """The highest log odds below which there is much of the pool, and hardly a label."""
    n_cuts = int(np.clip(_MOST_SHARE_BEYOND * len(of_labeled), 1, _MOST_LABELS_BEYOND))
    cuts = np.sort(of_labeled)[:n_cuts]
    expected = np.arange(1, n_cuts + 1) / (len(of_labeled) + 1)  # below each, of a random sample
    least = max(share_missed_by_chance(n_independent), _LEAST_SHARE)
    cuts = cuts[(of_pool < cuts[:, None]).mean(axis=1) >= (_TIMES_RARER * expected).clip(least)]
    return float(cuts[-1]) if len(cuts) else None


class Discriminator(ModulePart, kind="discriminator"):
    """A logistic regression on a row's units, and on random bends of them."""

    projection: Annotated[Tensor, Key("projection")]  # (n_units, n_hidden)
    offsets: Annotated[Tensor, Key("offsets")]
    weights: Annotated[Tensor, Key("weights")]  # (n_units + n_hidden,)
    edge: Annotated[Tensor, Key("edge")]

    def __init__(self, n_units: int, deviation: float, rng: np.random.Generator) -> None:
        super().__init__()
        projection = rng.normal(size=(n_units, _N_HIDDEN)) / deviation
        self.register_buffer("projection", torch.tensor(projection))
        self.register_buffer("offsets", torch.tensor(rng.normal(0, 0.7, _N_HIDDEN)))

    @classmethod
    def fit(cls, labeled: Tensor, pool: Tensor, groups: np.ndarray | None) -> Self | None:
        """Of float64 units. None if no region of the pool lies beyond the labels.

        Each row is scored by a fit without it or its group, as a new row will be.
        """
        rng, units = np.random.default_rng(0), torch.cat([labeled, pool])
        deviation = float(units.var(0).sum().sqrt()) or 1.0
        found = cls(units.shape[1], deviation, rng)
        gains = _DEVIATION_OF_UNITS / deviation, _GAIN_OF_HIDDEN / _N_HIDDEN**0.5
        scales = np.repeat(gains, [units.shape[1], _N_HIDDEN])
        X = (found._features(units).numpy() * scales).astype(np.float32)
        is_labeled = np.arange(len(X)) < len(labeled)
        keys = np.arange(len(labeled)) if groups is None else groups
        keys = np.unique(keys, return_inverse=True)[1]
        if not keys.any():
            return None
        folds = np.r_[rng.permutation(keys.max() + 1)[keys], np.arange(len(pool))] % _N_FOLDS
        model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", tol=1e-3)
        odds, fits = np.empty(len(X)), []
        for fold in np.unique(folds):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(X[folds != fold], is_labeled[folds != fold])
            odds[folds == fold] = model.decision_function(X[folds == fold])
            fits.append(np.r_[model.coef_[0] * scales, model.intercept_])
        ours = odds[is_labeled]
        if (edge := edge_of(ours, odds[~is_labeled], independent_rows(ours, keys))) is None:
            return None
        mean = torch.tensor(np.mean(fits, axis=0))
        found.register_buffer("weights", mean[:-1].clone())
        found.register_buffer("edge", edge - mean[-1])
        return found

    def _features(self, units: Tensor) -> Tensor:
        return torch.cat([units, (units @ self.projection + self.offsets).relu()], dim=1)

    def forward(self, units: Tensor) -> Tensor:
        """(n, n_units) -> (n, 1): how far beyond the edge, in log odds."""
        return self.edge - self._features(units) @ self.weights[:, None]
