"""Scaling the features so that `LogisticRegression()` and `Ridge()` have the right penalty."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..learn.copies import groups_of_copies
from ..learn.folds import Folds
from ..learn.teachers.linear_path import held_out_means
from ..model.targets.classes import Classes
from ..model.targets.quantity import Quantity
from ..model.targets.target import Target
from ..pretrain.encoding import EncodedRows
from ..support.threads import at_most_threads

_FEWEST_ROWS = 16  # four for each fold
_MOST_ROWS, _MOST_CLASSES, _N_FOLDS = 1500, 100, 4  # to take a fraction of the pretraining's time
_SHRINKAGES = (0.4, 0.15, 0.05, 0.015, 0.003, 0.0001)  # of the variance, down to a constant guess
_GROWTHS = (4.0, 16.0)  # for a mix whose few columns say everything
_CLEAR_GAIN, _TIE = 0.97, 1.008  # ratios of losses: beyond the folds' luck, and within it


def rows_to_judge(rows: EncodedRows) -> np.ndarray:
    """A sample, without copies, by which a head that memorises would look good."""
    copies, every = groups_of_copies(rows.labeled, rows.pool), np.arange(len(rows.labeled))
    kept = every if copies is None else np.unique(copies, return_index=True)[1]
    return np.random.default_rng(0).permutation(kept)[:_MOST_ROWS]


def best_emphasis(
    features: np.ndarray, labels: pd.Series, mixes: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """A factor for each feature, by the held-out loss of the plain head.

    `mixes` are other weightings of the features' variances, of which one is taken if it is
    clearly better. All factors are 1 if the labels cannot tell.
    """
    best, target = np.ones(features.shape[1]), _target_of(labels)
    if target is None or not features.var(axis=0).sum():
        return best
    variances = features.var(axis=0)
    with at_most_threads(1):
        least, size = _best_size(features, target, may_grow=bool(mixes))
        least *= _CLEAR_GAIN
        for mix in mixes:
            if mix @ variances:
                factors = np.sqrt(mix * variances.sum() / (mix @ variances))
                loss, own_size = _best_size(features * factors.astype(np.float32), target, True)
                if loss < least:
                    least, best, size = loss, factors, own_size
    return best * size**0.5


def _target_of(labels: pd.Series) -> Target | None:
    """A transformer is not told its kind, and takes any labels."""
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
    """The least held-out loss, and the factor on the variance that gives it."""
    folds = Folds.random(_N_FOLDS, target, seed=0)
    judges = target[folds.held_out]

    def losses(sizes: Sequence[float]) -> Iterator[tuple[float, float]]:
        path = held_out_means(features, target, folds.splits, folds.weights, sizes, tol=1e-3)
        return zip((judges.linear_losses(means).sum() for means in path), sizes, strict=True)

    shrinking = losses((1.0, *_SHRINKAGES))
    least, best = next(shrinking)
    for loss, size in shrinking:  # on a tie the smaller, since luck in the folds favors the larger
        if loss > _TIE * least:
            break
        least, best = min(least, loss), size
    for loss, size in losses(_GROWTHS) if may_grow and best == 1 else ():
        if loss >= least:
            break
        least, best = loss, size
    return least, best
