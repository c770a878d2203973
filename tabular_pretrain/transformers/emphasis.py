"""Scaling the features so that `LogisticRegression()` and `Ridge()` have the right penalty."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from ..pools.fit_input import FitInput
from ..support.threads import at_most_threads
from ..validation.copies import groups_of_copies
from .cross_fitting import assign_folds

_FEWEST_ROWS, _MOST_ROWS, _MOST_CLASSES, _N_FOLDS = 16, 1500, 100, 4
_SHRINKAGES, _GROWTHS = (0.4, 0.15, 0.05, 0.015, 0.003, 0.0001), (4.0, 16.0)  # of the variance
_CLEAR_GAIN, _TIE = 0.97, 1.008


def rows_to_judge(given: FitInput) -> np.ndarray:
    """A sample, without copies, by which a head that memorises would look good."""
    copies = groups_of_copies(given.X, given.pool.frame)
    rows = np.arange(len(given.X)) if copies is None else np.unique(copies, return_index=True)[1]
    return np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]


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
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        at_most_threads(1),
    ):
        warnings.filterwarnings("ignore", "The number of unique classes")
        least, size = _best_size(features, target, may_grow=bool(mixes))
        least *= _CLEAR_GAIN
        for mix in mixes:
            if mix @ variances:
                factors = np.sqrt(mix * variances.sum() / (mix @ variances))
                loss, own_size = _best_size(features * factors.astype(np.float32), target, True)
                if loss < least:
                    least, best, size = loss, factors, own_size
    return best * size**0.5


def _target_of(labels: pd.Series) -> np.ndarray | None:
    """Class numbers, or a standardised quantity."""
    if not all(map(pd.api.types.is_scalar, labels)):
        return None
    codes, levels = pd.factorize(labels)
    if len(labels) < _FEWEST_ROWS or len(levels) < 2:
        return None
    has_few = len(levels) <= min(_MOST_CLASSES, len(labels) / 3)
    if len(levels) == 2 or (has_few and labels.dtype.kind != "f"):
        return codes
    if labels.dtype.kind not in "iuf" or not np.isfinite(values := labels.to_numpy(float)).all():
        return None
    values = values / np.abs(values).max()
    return (values - values.mean()) / values.std()


def _best_size(features: np.ndarray, target: np.ndarray, may_grow: bool) -> tuple[float, float]:
    """The least held-out loss, and the factor on the variance that gives it."""
    has_classes = target.dtype.kind != "f"
    strata = target if has_classes else target.argsort().argsort() // _N_FOLDS
    folds = [
        (~out, out & np.isin(strata, strata[~out]) if has_classes else out)
        for out in assign_folds(strata, _N_FOLDS, seed=0)
        if np.ptp(target[~out])
    ]
    heads = [LogisticRegression(warm_start=True, tol=1e-3) for _ in folds]

    def loss_at(size: float) -> float:
        total = 0.0
        for head, (train, test) in zip(heads, folds, strict=True):
            if not has_classes:
                ridge = Ridge(1 / size).fit(features[train].astype(np.float64), target[train])
                total += np.square(ridge.predict(features[test]) - target[test]).sum()
            elif test.any():
                chances = head.set_params(C=size).fit(features[train], target[train])
                of_truth = head.classes_ == target[test, None]
                total -= np.log(chances.predict_proba(features[test])[of_truth] + 1e-6).sum()
        return total

    least, best = loss_at(1.0), 1.0
    for size in _SHRINKAGES:  # on a tie the smaller, since luck in the folds favors the larger
        if (loss := loss_at(size)) > _TIE * least:
            break
        least, best = min(least, loss), size
    for size in _GROWTHS if may_grow and best == 1 else ():
        if (loss := loss_at(size)) >= least:
            break
        least, best = loss, size
    return least, best
