"""Scaling the features so that `LogisticRegression()` and `Ridge()` have the right penalty.

Users seldom tune the model after a transformer. Shrinking all its features by one factor acts as
a stronger penalty, so the fit cross-validates that factor for them.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..learn.folds import random_folds
from ..learn.teachers.linear import penalty_path
from ..model.targets.classes import Classes
from ..model.targets.quantity import Quantity
from ..model.targets.target import Target
from ..support.threads import at_most_threads
from ..tables.copies import find_copies
from ..tables.table import Table

_N_FOLDS = 4
_FEWEST_ROWS = 16  # four for each fold
# Within these limits, the search takes a fraction of the pretraining's time.
_MOST_ROWS = 1500
_MOST_CLASSES = 100
# The factors on the features' variance that are tried. The last leaves nearly a constant guess.
_SHRINKAGES = (0.4, 0.15, 0.05, 0.015, 0.003, 0.0001)
_GROWTHS = (4.0, 16.0)  # for a weighting whose few columns say everything
_CLEAR_GAIN = 0.97  # a ratio of losses that the luck of the folds does not explain
_TIE = 1.008  # a ratio of losses that luck may well explain


def rows_to_judge(table: Table) -> np.ndarray:
    """Return a sample of the labelled rows without copies, which would reward memorising."""
    copies = find_copies(table.X, table.pool)
    kept = np.arange(len(table.X))
    if copies is not None:
        kept = np.unique(copies, return_index=True)[1]
    return np.random.default_rng(0).permutation(kept)[:_MOST_ROWS]


def best_feature_scales(
    features: np.ndarray, labels: pd.Series, weightings: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """Return the factor for each feature that gives a default linear model its least held-out loss.

    Each of `weightings` multiplies the features' variances, and one is taken if it is clearly
    better than none. All factors are 1 if the labels cannot tell.
    """
    best, target = np.ones(features.shape[1]), _guess_target(labels)
    if target is None or not (variances := features.var(axis=0)).sum():
        return best
    with at_most_threads(1):
        least_loss, size = _best_size(features, target, may_grow=bool(weightings))
        least_loss *= _CLEAR_GAIN
        for weighting in weightings:
            if weighting @ variances:
                factors = np.sqrt(weighting * variances.sum() / (weighting @ variances))
                loss, own_size = _best_size(features * factors.astype(np.float32), target, True)
                if loss < least_loss:
                    least_loss, best, size = loss, factors, own_size
    return best * size**0.5


def _guess_target(labels: pd.Series) -> Target | None:
    """Return the labels as classes or a quantity, or None. A transformer takes any kind of y."""
    if not all(map(pd.api.types.is_scalar, labels)):
        return None
    codes, levels = pd.factorize(labels)
    if len(labels) < _FEWEST_ROWS or len(levels) < 2:
        return None
    has_few = len(levels) <= min(_MOST_CLASSES, len(labels) / 3)
    if len(levels) == 2 or (has_few and labels.dtype.kind != "f"):
        return Classes.numbered(codes)
    if labels.dtype.kind not in "iuf" or not np.isfinite(values := labels.to_numpy(float)).all():
        return None
    return Quantity.of(values / np.abs(values).max())


def _best_size(features: np.ndarray, target: Target, may_grow: bool) -> tuple[float, float]:
    """Return the least held-out loss, and the factor on the features' variance that gives it."""
    folds = random_folds(_N_FOLDS, target, seed=0)
    held_out = target[folds.held_out]

    def losses(sizes: Sequence[float]) -> Iterator[tuple[float, float]]:
        # Multiplying the variance by a factor is the same as multiplying C by it.
        for size, predicted in penalty_path(
            features, target, folds.splits, folds.weights, sizes, tol=1e-3
        ):
            yield held_out.linear_losses(predicted).sum(), size

    shrinking = losses((1.0, *_SHRINKAGES))
    least_loss, best = next(shrinking)
    for loss, size in shrinking:  # a tie goes to the smaller, since luck favours the larger
        if loss > _TIE * least_loss:
            break
        least_loss, best = min(least_loss, loss), size
    for loss, size in losses(_GROWTHS) if may_grow and best == 1 else ():
        if loss >= least_loss:
            break
        least_loss, best = loss, size
    return least_loss, best
