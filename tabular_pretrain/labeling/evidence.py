"""The labels that say how far a model is off on a table: a random sample, or held-out rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import binom

from ..model.evaluation import Evaluation, LabeledRecord
from ..model.residuals import Sample
from ..model.targets.classes import one_hot
from ..support.types import Vector
from ..tables.hashing import row_hashes
from ..tables.source import Source
from .fairness import REMEDY, check_fit, check_sample, check_table
from .models import Model, OwnModel, Predicted
from .positions import known_labels

_SHARE_TO_FIND = 0.6  # of the fit's rows; chance gives up to 1 / e of them exactly one twin
_LEAST_WEIGHT = 0.01  # of a row that was sure to be labelled, in rows of X
_CHANCE_OF_A_MIX_UP = 1e-6  # that a random sample holds so many rows of the fit


@dataclass(frozen=True)
class Evidence:
    classes: pd.Index | None
    sample: Sample
    predicted: Predicted  # for the rows of `sample`
    places: np.ndarray  # of those in X; -1 for a row that is not there
    known: pd.Series  # the labels that rows of X are known to have, by sorted position
    record: Evaluation | None  # if `sample` is its rows


def as_truths(values: np.ndarray, classes: pd.Index | None) -> np.ndarray:
    return (values[:, None] if classes is None else one_hot(values, len(classes))).astype(float)


def widened(means: np.ndarray, classes: pd.Index | None) -> np.ndarray:
    """With zeros for the classes that the model lacks."""
    return means if classes is None else np.pad(means, [(0, 0), (0, len(classes) - means.shape[1])])


def kept_rows(model: Model) -> tuple[Evaluation, LabeledRecord, LabeledRecord] | None:
    evaluation = model.estimator._fitted.evaluation if isinstance(model, OwnModel) else None
    record = getattr(evaluation, "record", None)
    return (
        (evaluation, record, record) if evaluation and isinstance(record, LabeledRecord) else None
    )


def rows_with_these_labels(model: Model, values: np.ndarray) -> np.ndarray | None:
    """The fit's rows, if `values` are their labels in order. It knows them after a cell changed."""
    if (kept := kept_rows(model)) is None or len(values) != kept[1].n_train:
        return None
    theirs = kept[1].labels[: len(values)]
    by_chance = pd.Series(values).value_counts(normalize=True).reindex(theirs).fillna(0).mean()
    is_same = binom.sf((theirs == values).sum() - 1, len(values), by_chance) < _CHANCE_OF_A_MIX_UP
    return np.arange(len(values)) if is_same and (theirs == values).mean() > 0.8 else None


def _look_for_fitted_rows(model: Model, scan: Source) -> tuple[np.ndarray, np.ndarray]:
    """For each row of the fit its position in X, or -1; and for each of X whether it has a twin.

    Where rows repeat by nature, a twin is no proof. So a row is found only if X has it exactly as
    often as the fit had, and only if that is so of most of them.
    """
    has_twin = np.zeros(len(scan), bool)
    if not (isinstance(model, OwnModel) and (kept := kept_rows(model))):
        return np.empty(0, int), has_twin
    _, labels, traces = kept
    rows = np.flatnonzero(labels.weights)
    keys, kinds, n_fitted = np.unique(traces.hashes[rows], return_inverse=True, return_counts=True)
    n_found, hits = np.zeros(len(keys), int), []
    for positions, block in scan.blocks():
        found = pd.Index(keys).get_indexer(row_hashes(model.aligned(block)[traces.columns]))
        positions, found = positions[found >= 0], found[found >= 0]
        has_twin[positions] = True
        n_found += np.bincount(found, minlength=len(keys))
        hits.append(np.c_[found, positions][n_found[found] <= n_fitted[found]])
    places, is_sure = np.full(len(traces.hashes), -1), n_found == n_fitted
    if is_sure[kinds].mean() >= _SHARE_TO_FIND:
        found, positions = np.vstack(hits).T
        ours, theirs = kinds.argsort(kind="stable"), found.argsort(kind="stable")
        places[rows[ours[is_sure[kinds[ours]]]]] = positions[theirs[is_sure[found[theirs]]]]
    return places, has_twin


def _known(model: Model, places: np.ndarray) -> pd.Series:
    values = kept[1].labels if (kept := kept_rows(model)) else np.empty(0, int)
    # A class that only y_val had has no name here.
    is_known = (places >= 0) & ((values >= 0) | (model.classes is None))
    return pd.Series(values[is_known], places[is_known]).sort_index()


def _of_sample(model: Model, scan: Source, y: Vector, estimator_name: str) -> Evidence:
    labels = known_labels(y, scan)
    if not len(labels):
        raise ValueError(f"All of y is missing. {REMEDY}")
    values, classes = model.read(labels, estimator_name)
    given = pd.Series(values, labels.index)
    places, has_twin = _look_for_fitted_rows(model, scan)
    n_twins, known = has_twin[given.index].sum(), _known(model, places)
    is_new = ~given.index.isin(known.index)
    if rows_with_these_labels(model, values) is not None:
        n_twins, is_new = len(given), is_new & False
    if not is_new.any() or binom.sf(n_twins - 1, len(given), has_twin.mean()) < _CHANCE_OF_A_MIX_UP:
        raise ValueError(
            f"{n_twins} of the {len(given)} labels in y are of rows that the model was fitted on, "
            "so they would flatter it. In y, give only the labels of a random sample of other "
            "rows; or leave y out."
        )
    positions = given.index.to_numpy()[is_new]
    predicted = Predicted.stacked(model(rows) for _, rows in scan.blocks(positions))
    truths, means = as_truths(values[is_new], classes), widened(predicted.means, classes)
    sample = Sample(truths, means, np.ones(len(positions)), positions)
    check_sample(model, scan, sample, predicted, known.index.union(given.index))
    known = pd.concat([known.astype(given.dtype).drop(given.index, errors="ignore"), given])
    return Evidence(classes, sample, predicted, positions, known.sort_index(), None)


def _of_fit(model: Model, scan: Source, estimator_name: str, only_like: bool) -> Evidence:
    if not isinstance(model, OwnModel):
        raise ValueError(
            f"{estimator_name} needs y, since a {model.name} keeps no held-out rows. {REMEDY}"
        )
    if (kept := kept_rows(model)) is None:
        raise ValueError(
            f"This {model.name} was saved before fits kept their held-out labels. Fit it again. "
            f"Or: {REMEDY}"
        )
    record, labels, traces = kept
    if not len(rows := record.held_out):
        raise ValueError(f"The fit held no rows out. Fit again with folds in cv. Or: {REMEDY}")
    places, _ = _look_for_fitted_rows(model, scan)
    sample, known = record.sample(model.target), _known(model, places)
    predicted = Predicted.of(record.predictions[rows], model.target, np.ones(len(rows), bool))
    if len(known) < len(scan):
        if len(known) and labels.n_train == len(labels.weights):
            # Each stands for some rows of X, of which one is itself, and needs no estimate.
            others = sample.weights * len(scan) / labels.weights.sum() - 1
            sample = replace(sample, weights=others.clip(_LEAST_WEIGHT))
        check_fit(model, labels)
        check_table(
            model, scan, known.index, sample, traces.missing_shares[rows], traces.columns, only_like
        )
    return Evidence(model.classes, sample, predicted, places[rows], known, record)


def gather(
    model: Model, scan: Source, y: Vector | None, estimator_name: str, *, only_like: bool = False
) -> Evidence:
    """With `only_like`, held-out rows need to stand only for the rows within the labels' reach."""
    return (
        _of_fit(model, scan, estimator_name, only_like)
        if y is None
        else _of_sample(model, scan, y, estimator_name)
    )
