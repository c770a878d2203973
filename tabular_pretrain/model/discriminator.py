"""Finding a part of the pool that has no labels, by telling labelled rows from the pool's."""

import warnings
from typing import Annotated, Self

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from ..pretrain.layers.part import ModulePart
from ..support.parts import Key

_N_HIDDEN = 128  # random features, for a part that no single column shows
# The inputs and the random features are scaled so that one penalty suits both.
_DEVIATION_OF_UNITS = 4.0
_GAIN_OF_HIDDEN = 6.0
_INVERSE_PENALTY = 0.1  # strong, since an edge deep in the tail rests on a few labels
_N_FOLDS = 4
# A region lacks labels if its share of the pool is this many times its share of the labelled rows.
# Rows that `rows_to_label` chose stay short of that.
_TIMES_RARER = 12
# With more labelled rows in it than either of these, a region can speak for itself.
_MOST_LABELS_BEYOND = 10
_MOST_SHARE_BEYOND = 0.025
_FALSE_ALARM_RATE = 0.002
# A region with a smaller share of the pool is left to the check of ranges in `LabelSupport`.
_LEAST_SHARE = 0.05


class Discriminator(ModulePart, kind="discriminator"):
    """A logistic regression on a row's units and on random ReLU features of them."""

    projection: Annotated[Tensor, Key("projection")]  # (n_units, n_hidden)
    offsets: Annotated[Tensor, Key("offsets")]
    weights: Annotated[Tensor, Key("weights")]  # (n_units + n_hidden,)
    edge: Annotated[Tensor, Key("edge")]  # the log odds below which there are hardly any labels

    @classmethod
    def fit(
        cls, labeled: Tensor, pool: Tensor, is_read: np.ndarray, groups: np.ndarray | None
    ) -> Self | None:
        """Fit on the float64 units that `is_read` marks. Return None if no region lacks labels.

        The edge is placed by out-of-fold scores, since a new row is not in the fit either.
        """
        keys = np.arange(len(labeled)) if groups is None else groups
        keys = np.unique(keys, return_inverse=True)[1]
        if not keys.any():  # one group cannot be held out
            return None
        rng, units, found = np.random.default_rng(0), torch.cat([labeled, pool]), cls()
        deviation = float(units[:, is_read].var(0).sum().sqrt()) or 1.0
        projection = rng.normal(size=(len(is_read), _N_HIDDEN)) * is_read[:, None] / deviation
        found.register_buffer("projection", torch.tensor(projection))
        found.register_buffer("offsets", torch.tensor(rng.normal(0, 0.7, _N_HIDDEN)))
        scales = np.r_[
            is_read * _DEVIATION_OF_UNITS / deviation,
            np.full(_N_HIDDEN, _GAIN_OF_HIDDEN / _N_HIDDEN**0.5),
        ]
        X = (found._features(units).numpy() * scales).astype(np.float32)
        is_labeled = np.arange(len(X)) < len(labeled)
        folds = np.r_[rng.permutation(keys.max() + 1)[keys], np.arange(len(pool))] % _N_FOLDS
        model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", tol=1e-3)
        log_odds, fits = np.empty(len(X)), []
        for fold in np.unique(folds):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(X[folds != fold], is_labeled[folds != fold])
            log_odds[folds == fold] = model.decision_function(X[folds == fold])
            fits.append(np.r_[model.coef_[0] * scales, model.intercept_])
        ours = log_odds[is_labeled]
        if (edge := find_edge(ours, log_odds[~is_labeled], independent_rows(ours, keys))) is None:
            return None
        mean = torch.tensor(np.mean(fits, axis=0))
        found.register_buffer("weights", mean[:-1].clone())
        found.register_buffer("edge", edge - mean[-1])
        return found

    def forward(self, units: Tensor) -> Tensor:
        """Map units, (n, n_units), to how far beyond the edge they lie in log odds, (n, 1)."""
        return self.edge - self._features(units) @ self.weights[:, None]

    def _features(self, units: Tensor) -> Tensor:
        return torch.cat([units, (units @ self.projection + self.offsets).relu()], dim=1)


def find_edge(of_labeled: np.ndarray, of_pool: np.ndarray, n_independent: float) -> float | None:
    """Return the highest log odds below which lies much of the pool, and hardly a labelled row."""
    n_cuts = int(np.clip(_MOST_SHARE_BEYOND * len(of_labeled), 1, _MOST_LABELS_BEYOND))
    cuts = np.sort(of_labeled)[:n_cuts]
    expected = np.arange(1, n_cuts + 1) / (len(of_labeled) + 1)  # below each, if they were random
    least = max(share_missed_by_chance(n_independent), _LEAST_SHARE)
    cuts = cuts[(of_pool < cuts[:, None]).mean(axis=1) >= (_TIMES_RARER * expected).clip(least)]
    return float(cuts[-1]) if len(cuts) else None


def share_missed_by_chance(n_rows: float) -> float:
    """Return the largest share of the pool that so many random rows might miss altogether."""
    return 1 - _FALSE_ALARM_RATE ** (1 / n_rows)


def independent_rows(values: np.ndarray, groups: np.ndarray) -> float:
    """Return how many independent rows would tell the mean as well, by Kish's design effect."""
    sums, n_groups = np.bincount(groups, values - values.mean()), groups.max() + 1
    effect = float(sums @ sums / (len(values) * values.var() or 1))
    return float(np.clip(len(values) / max(effect, 1), n_groups, len(values)))
