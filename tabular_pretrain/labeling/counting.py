"""The mean of a table's target, or its classes' shares, with an error bar."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ..model.residuals import Tally, sums_by
from ..model.summary import SampleSummary
from ..model.targets.statistics import unit_of
from ..support.parameters import LEVEL, check_parameters
from ..support.types import FilePath, Vector
from ..tables.frames import Schema
from ..tables.hashing import level_hashes
from ..tables.source import Source, open_source
from ..tables.unlabeled import PoolLike
from .evidence import REMEDY, Evidence, as_truths, fair_sample
from .intervals import FEWEST_LABELS_OF_A_QUANTITY, MeanEstimates, Unlabeled, estimates
from .models import AnyModel, OwnModel, as_model, widened

_FEWEST_LABELS = 5  # of classes; and of a quantity, those that differ from its commonest value


class _Parts(NamedTuple):
    """The parts into which `by` divides the table."""

    codes: np.ndarray  # for each row, its position in `keys`
    keys: pd.Index
    column: Hashable | None  # that the keys come from, if any


def estimate_mean(
    model: Any,
    X: PoolLike | FilePath,
    y: Vector | None = None,
    *,
    by: Hashable | Vector | None = None,
    confidence: float = 0.95,
    groups: Vector | None = None,
    sample_weight: Vector | None = None,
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
        The rows to count. Rows of the fit count with their own labels, unless the model was loaded.
    y : array of shape (n_samples,), or None
        Labels for a random sample of X that the model was not fitted on, and missing elsewhere.
        Unless X has an index of its own, it may be a Series of those alone, indexed by position.
    by : the name of a column, array of shape (n_samples,), or None
        Gives an estimate for each value. The fewer labels it has, the wider its interval. With
        under two, a share may be anything and a quantity's interval is infinite. Without y, use a
        column of the fit. Other keys work only if the fit's labelled rows can be found in X.
    confidence : float
        The chance that an interval holds the true value.
    groups : array aligned with y, or None
        If whole groups were sampled, such as all the rows of some people, each row's group.
    sample_weight : array aligned with y, or None
        If rows were sampled with unequal chances, one over each row's chance.

    Returns
    -------
    DataFrame with the columns "estimate", "low" and "high"
        One row for a quantity, or one for each class, indexed by class. Shares add up to 1, and
        include any class of y that the model lacks. `by` adds an outer level to the index.

    Raises
    ------
    ValueError
        If the labels of y, or else of the fit, are clearly no fair sample of X. Also if they are
        too few: classes need 5 labels, and a quantity needs 20, of which 5 differ from its
        commonest value. The labels of a group count as one.

    See Also
    --------
    auto_label : Labels the rows of which the model is sure enough.

    Notes
    -----
    Each interval holds by itself, so among twenty, one will miss. A tail so rare that no label
    shows it is missed too. docs/methods.md names the methods, and docs/benchmarks.md shows how
    often they hold.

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
    source = open_source(X, model.columns)
    parts = _read_parts(by, source)
    needs_rows = by is not None and parts.column is None
    evidence = fair_sample(
        model, source, y, groups, sample_weight, "estimate_mean", needs_rows=needs_rows
    )
    summary, sample = evidence.summary, evidence.sample
    known, classes = evidence.known, evidence.classes
    _refuse_too_few(summary)
    rows, deviations = _predict_unlabeled(model, source, evidence, parts)
    if sample is not None and y is not None:
        slopes = sample.slopes(deviations)
        residuals = Tally.fit(sample.residuals(slopes), sample)
        summary = replace(summary, slopes=slopes, residuals=residuals)
    tally = summary.residuals
    if by is not None:
        tally = _tally_parts(model, source, evidence, summary, parts)

    # A row whose label is known counts as it is, and only the others are estimated.
    n_parts = len(parts.keys)
    of_known = sums_by(parts.codes[known.index], as_truths(known.to_numpy(), classes), n_parts)
    sizes = np.bincount(parts.codes, minlength=n_parts)[:, None]
    found = np.where(rows.counts > 0, estimates(summary, tally, rows, confidence), 0)
    found = (of_known + rows.counts * found) / sizes
    index = pd.Index(["mean"]) if classes is None else classes.rename("class")
    if by is not None:
        index = parts.keys if classes is None else pd.MultiIndex.from_product([parts.keys, index])
    return pd.DataFrame(found.reshape(3, -1).T, index, list(MeanEstimates._fields))


def _refuse_too_few(summary: SampleSummary) -> None:
    n_needed = _FEWEST_LABELS if summary.by_class else FEWEST_LABELS_OF_A_QUANTITY
    if summary.n_labels < n_needed:
        raise ValueError(
            f"An interval needs {n_needed} labels or more, where those of a group count as one, "
            f"but there are {summary.n_labels}. {REMEDY}"
        )
    if not summary.by_class and summary.n_unusual < _FEWEST_LABELS:
        found = f"All but {summary.n_unusual} of the {summary.n_labels} labels have the same value"
        if not summary.n_unusual:
            found = f"All {summary.n_labels} labels are {summary.truths.means.item():g}"
        raise ValueError(
            f"{found}, so they cannot show how large the other values are. Label more random rows, "
            f"until {_FEWEST_LABELS} or more differ from that value."
        )


def _read_parts(by: Any, source: Source) -> _Parts:
    if by is None:
        return _Parts(np.zeros(len(source), np.int8), pd.RangeIndex(1), None)
    if not pd.api.types.is_list_like(by):
        if not source.has_column(by):
            raise ValueError(f"by is {by!r}, but X has the columns {source.names[:20]}.")
        cells, column = source.column(by), by
    else:
        if (shape := np.shape(by)) != (len(source),):
            raise ValueError(
                f"by must name one column, or give a key for each of the {len(source)} rows of X, "
                f"but has the shape {shape}."
            )
        source.order().check(by, "by")
        cells = pd.Series(by)
        name = cells.name
        is_column = source.has_column(name) and cells.array.equals(source.column(name).array)
        column = name if is_column else None
    codes, keys = pd.factorize(cells, sort=True, use_na_sentinel=False)
    return _Parts(codes.astype(np.int32), keys.rename(cells.name), column)


def _predict_unlabeled(
    model: AnyModel, source: Source, evidence: Evidence, parts: _Parts
) -> tuple[Unlabeled, np.ndarray]:
    """Return the unlabelled rows' mean predictions, and the deviation of all rows' predictions."""
    is_unlabeled = np.ones(len(source), bool)
    is_unlabeled[evidence.known.index] = False
    truths, n_parts = evidence.summary.truths, len(parts.keys)
    center, unit = truths.means[0], unit_of(truths.deviations)
    sums, moments = np.zeros((n_parts, len(center))), np.zeros((2, len(center)))
    for positions, rows in source.blocks():
        means = widened(model.answer(rows)[0].means, evidence.classes)
        kept = is_unlabeled[positions]
        sums += sums_by(parts.codes[positions[kept]], means[kept], n_parts)
        scaled = (means - center) / unit
        moments += np.array([scaled.sum(axis=0), np.square(scaled).sum(axis=0)]) / len(source)
    deviations = unit * np.sqrt((moments[1] - moments[0] ** 2).clip(0))
    counts = np.bincount(parts.codes[is_unlabeled], minlength=n_parts)[:, None]
    means, errors = sums / counts.clip(1), np.zeros(len(center))
    # The held-out residuals are the teachers', so it is their mean that needs correcting.
    if fidelity := evidence.fidelity:
        means, errors = means + fidelity.shifts, fidelity.errors
    return Unlabeled(counts, means, errors), deviations


def _name_in_fit(column: Hashable | None, source: Source, schema: Schema) -> str | None:
    """Return what the fit called a column of X, or None if it is none of the fit's."""
    if column is None:
        return None
    if schema.is_named and source.names:
        return str(column)
    labels = source.names or range(source.take(np.arange(1)).shape[1])
    return dict(zip(schema.without_skipped(labels), schema.names, strict=True)).get(column)


def _tally_parts(
    model: AnyModel, source: Source, evidence: Evidence, summary: SampleSummary, parts: _Parts
) -> Tally:
    """Return the residuals in each part: of the labelled rows in X, or as the fit tallied them."""
    if evidence.sample is not None and evidence.positions is not None:
        is_in_x = evidence.positions >= 0
        sample, codes = evidence.sample.take(is_in_x), parts.codes[evidence.positions[is_in_x]]
        return Tally.fit(sample.residuals(summary.slopes), sample, codes, len(parts.keys))
    model = cast(OwnModel, model)
    name = _name_in_fit(parts.column, source, model.schema)
    if name is None or name not in model.schema.names:
        cause = "X lacks them, or holds too many copies of them to tell which were labelled"
        if model.record is None:
            cause = "a loaded model does not know them"
        raise ValueError(
            "by is no column of the fit, so its values must be read from the fit's labelled rows "
            f"in X. But {cause}. Add by to the table as a column, fit again, and pass that "
            f"column's name. Or: {REMEDY}"
        )
    hashes = level_hashes(name, parts.keys.to_series())
    tally = summary.by_level.take(pd.Index(summary.levels).get_indexer(hashes))
    if not tally.n_rows.any():
        raise ValueError(
            f"No held-out row is known to have any of the values of {parts.column!r}, since the "
            "fit keeps a summary only for values that many labelled rows share. Merge the values "
            f"into a few groups, and fit again. Or: {REMEDY}"
        )
    return tally
