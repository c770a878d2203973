"""The mean of a table's target, or its classes' shares, with an error bar."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..model.residuals import Tally, sums_by, tally
from ..support.parameters import LEVEL, check_parameters
from ..support.types import FilePath, Vector
from ..support.warning import warn_the_caller
from ..tables.hashing import level_hashes
from ..tables.source import Source, open_source
from ..tables.unlabeled import PoolLike
from .evidence import Evidence, as_truths, gather, widened
from .fairness import REMEDY
from .intervals import Estimates, Unlabeled, estimates
from .models import Model, OwnModel, as_model

_FEWEST_LABELS = 3  # for a mean, a slope and a variance


def estimate_mean(
    model: Any,
    X: PoolLike | FilePath,
    y: Vector | None = None,
    *,
    by: Hashable | Vector | None = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Estimate each class's share of the rows of X, or their mean target, with an interval.

    Counting `predict` is biased. Here labelled rows measure that bias and correct it, which is
    prediction-powered inference. A good model narrows the interval. A poor one leaves it about as
    wide as the labels alone would, and it still holds.

    Parameters
    ----------
    model : fitted classifier or regressor
        Without y, one of this package's predictors, whose held-out rows stand in for y. With y,
        any estimator or an AutoGluon predictor.
    X : DataFrame, array, UnlabeledRows, or the path of a Parquet file or folder
        The rows to count. If they include those of the fit, these count with their own labels.
    y : array of shape (n_samples,), or None
        Labels for a random sample of X that the model was not fitted on, and missing elsewhere.
        Unless X has an index of its own, it may be a Series of those alone, indexed by position.
    by : the name of a column, array of shape (n_samples,), or None
        Gives an estimate for each value. The fewer labels a group has, the wider its interval.
    confidence : float
        The chance that an interval holds the true value.

    Returns
    -------
    DataFrame with the columns "estimate", "low" and "high"
        One row for a quantity, or one for each class, indexed by class. Shares add up to 1, and
        include any class of y that the model lacks. `by` adds an outer level to the index.

    Raises
    ------
    ValueError
        If the labels of y, or else of the fit, are clearly no fair sample of X.

    See Also
    --------
    auto_label : Labels the rows of which the model is sure enough.

    Notes
    -----
    Each interval holds by itself, so among twenty, one will miss. A tail so rare that no label
    shows it is missed too. For a quantity, a group without labels is taken to be off by no more
    than single rows are; a share of such a group may be anything.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, truth = make_classification(5100, weights=[0.8], random_state=0)
    >>> model = LogisticRegression().fit(X[5000:], truth[5000:])
    >>> y = pd.Series(truth[:200])  # the rows are in random order
    >>> share = estimate_mean(model, X[:5000], y).loc[1]
    >>> bool(share["low"] < truth[:5000].mean() < share["high"])
    True
    """
    check_parameters(estimate_mean, {"confidence": confidence}, {"confidence": LEVEL})
    model = as_model(model)
    scan = open_source(X, model.columns)
    codes, groups, column = _groups(by, scan)
    evidence = gather(model, scan, y, "estimate_mean")
    sample, known, classes = evidence.sample, evidence.known, evidence.classes
    if len(sample) < _FEWEST_LABELS or (classes is None and not np.ptp(sample.truths)):
        raise ValueError(
            f"An interval needs {_FEWEST_LABELS} labels or more, and of a quantity some that "
            f"differ, but there are {len(sample)}. {REMEDY}"
        )
    rows = _unlabeled(model, scan, evidence, codes, len(groups))
    residuals = _residuals(model, evidence, codes, groups, column, by is not None)
    of_known = sums_by(codes[known.index], as_truths(known.to_numpy(), classes), len(groups))
    sizes = np.bincount(codes, minlength=len(groups))[:, None]
    found = [
        ((of_known + rows.counts[:, None] * each) / sizes).ravel()
        for each in estimates(sample, residuals, rows, confidence, is_cross_fitted=y is None)
    ]
    index = pd.Index(["mean"]) if classes is None else classes.rename("class")
    if by is not None:
        index = groups if classes is None else pd.MultiIndex.from_product([groups, index])
    return pd.DataFrame(dict(zip(Estimates._fields, found, strict=True)), index)


def _groups(by: Any, scan: Source) -> tuple[np.ndarray, pd.Index, Hashable | None]:
    """Each row's number among the sorted keys; those; and the column that they are, if any."""
    if by is None:
        return np.zeros(len(scan), np.int8), pd.RangeIndex(1), None
    if not pd.api.types.is_list_like(by):
        if not scan.has_column(by):
            raise ValueError(f"by is {by!r}, but X has the columns {scan.names[:20]}.")
        keys, column = scan.column(by), by
    else:
        if (shape := np.shape(by)) != (len(scan),):
            raise ValueError(
                f"by must name one column, or give a key for each of the {len(scan)} rows of X, "
                f"but has the shape {shape}."
            )
        scan.order().check(by, "by")
        keys = pd.Series(by)
        is_column = scan.has_column(keys.name) and keys.array.equals(scan.column(keys.name).array)
        column = keys.name if is_column else None
    codes, groups = pd.factorize(keys, sort=True, use_na_sentinel=False)
    return codes.astype(np.int32), groups.rename(keys.name), column


def _unlabeled(
    model: Model, scan: Source, evidence: Evidence, codes: np.ndarray, n_groups: int
) -> Unlabeled:
    is_free = np.ones(len(scan), bool)
    is_free[evidence.known.index] = False
    width = evidence.sample.truths.shape[1]
    sums, counts = np.zeros((n_groups, width)), np.bincount(codes[is_free], minlength=n_groups)
    for positions, rows in scan.blocks():
        means, free = widened(model(rows).means, evidence.classes), is_free[positions]
        np.add.at(sums, codes[positions[free]], means[free])
    means = sums / counts.clip(1)[:, None]
    # The held-out residuals are the teachers', so it is their mean that needs correcting.
    if fidelity := evidence.record and evidence.record.fidelity:
        return Unlabeled(counts, means + fidelity.shifts, fidelity.errors)
    return Unlabeled(counts, means, np.zeros(width))


def _residuals(
    model: Model,
    evidence: Evidence,
    codes: np.ndarray,
    groups: pd.Index,
    column: Hashable | None,
    is_grouped: bool,
) -> Tally:
    """Of the labelled rows that are in X; or else what the fit kept of the column's levels."""
    sample, places, record = evidence.sample, evidence.places, evidence.record
    is_placed = places >= 0 if is_grouped else np.ones(len(places), bool)
    own = codes[places[is_placed]]
    found = tally(sample.residuals[is_placed], sample.weights[is_placed], own, len(groups))
    if is_placed.any() or not (record and isinstance(model, OwnModel)):
        return found
    if column is not None:
        name = str(column) if model.schema.is_named else f"x{column}"
        keys = level_hashes(name, groups.to_series())
        found = record.record.residuals_by_level.take(
            pd.Index(record.record.levels).get_indexer(keys)
        )
    if not found.counts.any():
        warn_the_caller(
            "No held-out row is known to be in any of these groups, so their intervals say little. "
            "Let by name a column of the fit, or include the fit's labelled rows in X. Or: "
            f"{REMEDY}"
        )
    return found
