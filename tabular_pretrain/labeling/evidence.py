"""Finding the labels that show how far a model is off on a table, and refusing unfair ones.

They are a random sample that the user passes as y, or else the rows that the fit held out.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, NoReturn, cast

import numpy as np
import pandas as pd
from scipy.stats import binom

from ..learn.labels import read_weights
from ..model.evaluation import Fidelity, LabeledRecord
from ..model.residuals import Sample
from ..model.sample_test import N_ROWS_COMPARED, SampleProfile, row_counters
from ..model.summary import SampleSummary
from ..model.targets.classes import one_hot
from ..support.types import Vector
from ..tables.labels import RowOrder, read_groups
from ..tables.seen_rows import SeenRows
from ..tables.source import Source
from .models import AnyModel, Described, OwnModel, widened
from .positions import known_labels

REMEDY = "Label a random sample of X, such as a few hundred rows, and pass it as y."

# X holds the fit's rows if this share of them is found in it. Where rows repeat by nature, chance
# gives up to 1 / e of them exactly one twin.
_SHARE_TO_FIND = 0.6
_LEAST_WEIGHT = 0.01  # of a row that was sure to be labelled, in rows of X
_CHANCE_OF_A_MIX_UP = 1e-6  # that a random sample holds so many rows of the fit


@dataclass(frozen=True)
class Evidence:
    """A fair sample of the rows of X that have no known label.

    Attributes
    ----------
    classes : Index or None
        The model's, and then any that only y has.
    summary : SampleSummary
    known : Series
        The labels that rows of X are known to have, as class numbers or floats, by position.
    sample : Sample or None
        The rows themselves. It is None for held-out rows that are not known to be in X.
    positions : array or None
        Those of `sample` in X, with -1 for a row that is not there.
    fidelity : Fidelity or None
        Given if the predictions in the sample are those of the model's teachers.
    """

    classes: pd.Index | None
    summary: SampleSummary
    known: pd.Series
    sample: Sample | None = None
    positions: np.ndarray | None = None
    fidelity: Fidelity | None = None


class _Compared(NamedTuple):
    """The rows of X that were read for the test: some random ones, and those that y labels."""

    positions: np.ndarray
    blocks: list[object]
    rows: Described


def fair_sample(
    model: AnyModel,
    source: Source,
    y: Vector | None,
    groups: Vector | None,
    sample_weight: Vector | None,
    caller: str,
    *,
    only_like: bool = False,
    needs_rows: bool = False,
    for_new_rows: bool = False,
) -> Evidence:
    """Return labels and predictions that stand for the table, or raise a ValueError.

    Parameters
    ----------
    y, groups, sample_weight
        As the public calls describe them.
    only_like : bool
        Whether held-out rows need to stand only for the rows that are `is_like_labeled`.
    needs_rows : bool
        Whether to look for the fit's own rows in the whole table. Otherwise that is done only if a
        few thousand random rows include some.
    for_new_rows : bool
        Whether the summary stands for the whole table, and not just for its unlabelled rows.
    """
    if y is not None:
        return _from_y(model, source, y, groups, sample_weight, caller, for_new_rows)
    if groups is not None or sample_weight is not None:
        raise ValueError(
            "groups and sample_weight describe the sample in y, but y is None. Without y, those of "
            "the fit are used."
        )
    model = _with_held_out_rows(model, caller)
    return _from_fit(model, source, only_like, needs_rows, for_new_rows)


def held_out_sample(model: AnyModel, caller: str) -> Evidence:
    """Return the fit's held-out rows, if they stood for its own pool, or raise a ValueError."""
    model = _with_held_out_rows(model, caller)
    evaluation = model.fitted.evaluation
    summary = evaluation.summaries[_weightings_fair_to_the_pool(model)[0]]
    return Evidence(model.classes, summary, pd.Series(dtype=int), fidelity=evaluation.fidelity)


def as_truths(values: np.ndarray, classes: pd.Index | None) -> np.ndarray:
    """Return class numbers one-hot, or a quantity as one column."""
    return (values[:, None] if classes is None else one_hot(values, len(classes))).astype(float)


def _from_y(
    model: AnyModel,
    source: Source,
    y: Vector,
    groups: Vector | None,
    sample_weight: Vector | None,
    caller: str,
    for_new_rows: bool,
) -> Evidence:
    """Return the rows that y labels, once they have passed for a random sample of the table."""
    if not len(labels := known_labels(y, source)):
        raise ValueError(f"All of y is missing. {REMEDY}")
    values, classes = model.read(labels, caller)
    known, positions = pd.Series(values, labels.index), labels.index.to_numpy()
    groups, weights = _groups_and_weights(groups, sample_weight, y, source, positions)

    compared = _read_compared(model, source, positions)
    places = compared.positions.searchsorted(positions)
    is_used = weights > 0
    has_twins = _refuse_learned_labels(model, compared, places, len(source))
    if has_twins and isinstance(model, OwnModel):
        # The rows of the fit keep their labels, but cannot judge the model.
        of_fit = _labels_of_the_fit(model, _find_the_fit(model, source))
        is_used &= ~known.index.isin(of_fit.index)
        if not is_used.any():
            _refuse_as_learned(len(known), len(known))
        of_fit = of_fit.drop(known.index, errors="ignore").astype(known.dtype)
        known = pd.concat([known, of_fit]).sort_index()

    rows = compared.rows
    answers = rows.answers.take(places)
    means, outputs = widened(answers.means, classes), widened(answers.outputs, classes)
    wide = answers._replace(means=means, outputs=outputs)
    drawn = Sample(as_truths(values, classes), wide, weights, groups).take(is_used)
    positions, places = positions[is_used], places[is_used]
    sample = _for_the_other_rows(drawn, positions, len(source) - len(known))

    profile = SampleProfile.fit(
        rows.variables_at(places),
        rows.answers.means[places],
        sample.weights,
        sample.groups,
        exempt=row_counters([rows.frame], len(source)),
    )
    others = ~np.isin(compared.positions, known.index)
    verdict = profile.compare(rows.variables_at(others), rows.answers.means[others])
    if not verdict.is_fair:
        raise ValueError(
            f"The labelled rows of y are no random sample of X: {verdict.reason}. If they were "
            "drawn as whole groups, or with unequal chances, say so with groups or sample_weight. "
            f"Otherwise: {REMEDY}"
        )
    sample = drawn if for_new_rows else sample
    return Evidence(classes, SampleSummary.fit(sample), known, sample, positions)


def _with_held_out_rows(model: AnyModel, caller: str) -> OwnModel:
    """Return the model, after checking that it has a summary of held-out rows."""
    if not isinstance(model, OwnModel):
        raise ValueError(f"{caller} needs y, since a {model.name} keeps no held-out rows. {REMEDY}")
    if model.seen is None:
        raise ValueError(
            f"This {model.name} was saved before fits kept their held-out labels. Fit it again. "
            f"Or: {REMEDY}"
        )
    if not model.fitted.evaluation.summaries:
        raise ValueError(f"The fit held no rows out. Fit again with folds in cv. Or: {REMEDY}")
    return model


def _from_fit(
    model: OwnModel, source: Source, only_like: bool, needs_rows: bool, for_new_rows: bool
) -> Evidence:
    """Return the fit's held-out rows, once they have passed for a random sample of the table."""
    evaluation, record = model.fitted.evaluation, model.record
    compared = _read_compared(model, source, np.empty(0, int))
    rows, places = compared.rows, np.empty(0, int)
    if record is not None and (needs_rows or cast(SeenRows, model.seen).has_twin(rows.frame).any()):
        places = _find_the_fit(model, source)
    known = _labels_of_the_fit(model, places)

    weighting = 0  # the first summary has the fit's weights, and the second has none
    if len(known) < len(source):
        others = ~np.isin(compared.positions, known.index) & (rows.is_like | (not only_like))
        weighting = _fair_weighting(model, rows, others)
    summary = evaluation.summaries[weighting]
    if for_new_rows or record is None or not len(known) or (places[record.held_out] < 0).all():
        return Evidence(model.classes, summary, known, fidelity=evaluation.fidelity)

    sample, positions = record.sample(model.fitted.target), places[record.held_out]
    if weighting:
        sample = replace(sample, weights=np.ones(len(sample)))
    sample = _for_the_other_rows(sample, positions, len(source) - len(known))
    summary = SampleSummary.fit(sample)
    return Evidence(model.classes, summary, known, sample, positions, evaluation.fidelity)


def _fair_weighting(model: OwnModel, rows: Described, others: np.ndarray) -> int:
    """Return which of the fit's summaries stands for both its pool and the `others` of `rows`."""
    profile, candidates = model.fitted.pool_coverage.profile, _weightings_fair_to_the_pool(model)
    verdicts = profile.verdicts(rows.variables_at(others), rows.answers.means[others])
    for number in candidates:
        if verdicts[number].is_fair:
            return number
    _refuse_the_fit(verdicts[candidates[0]].reason)


def _weightings_fair_to_the_pool(model: OwnModel) -> list[int]:
    """Return which of the fit's summaries stood for its pool, the most plausible first."""
    coverage, summaries = model.fitted.pool_coverage, model.fitted.evaluation.summaries
    candidates = [number for number, is_fair in enumerate(coverage.fair_weightings) if is_fair]
    if not candidates:
        _refuse_the_fit("the fit found that they differ from its pool")
    # Weights that even out the classes are no chances of being sampled. The test cannot show that
    # if the columns say little about the class.
    shares = summaries[0].truths.means[0]
    if len(shares) > 1 and np.allclose(shares, shares.mean(), rtol=0.01):
        candidates.reverse()
    return candidates


def _refuse_the_fit(reason: str) -> NoReturn:
    raise ValueError(
        f"The fit's labels are no fair sample of X: {reason}. That happens if they were chosen, as "
        f"by rows_to_label or by their class, or if they come from other rows than X. {REMEDY}"
    )


def _groups_and_weights(
    groups: Vector | None,
    sample_weight: Vector | None,
    y: Vector,
    source: Source,
    positions: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the group and the weight of each label. Both are aligned with y, or else with X."""

    def pairing(vector: Vector) -> tuple[RowOrder, np.ndarray]:
        if isinstance(y, pd.Series) and len(y) != len(source) != np.asarray(vector, object).size:
            return RowOrder(y.to_frame(), len(y), "y"), y.index.get_indexer(positions)
        return source.order(), positions

    codes, weights = np.arange(len(positions)), np.ones(len(positions))
    if groups is not None:
        order, entries = pairing(groups)
        codes = read_groups(groups, order)[entries]
    if sample_weight is not None:
        order, entries = pairing(sample_weight)
        is_labeled = np.isin(np.arange(order.n_rows), entries)
        weights = read_weights(sample_weight, order, is_labeled)[entries.argsort().argsort()]
    return codes, weights


def _read_compared(model: AnyModel, source: Source, labeled: np.ndarray) -> _Compared:
    """Read the rows at the positions `labeled`, and some random others to compare them with."""
    n_drawn = min(N_ROWS_COMPARED + len(labeled), len(source))
    is_read = np.zeros(len(source), bool)
    is_read[np.random.default_rng(0).choice(len(source), n_drawn, replace=False)] = True
    is_read[labeled] = True
    positions = np.flatnonzero(is_read)
    blocks = [rows for _, rows in source.blocks(positions)]
    return _Compared(positions, blocks, model.describe(blocks))


def _for_the_other_rows(sample: Sample, positions: np.ndarray, n_others: int) -> Sample:
    """Weight the sample to stand for the unlabelled rows alone.

    Each labelled row stands for some rows of X. One of them is itself, which needs no estimate.
    """
    is_in_x = positions >= 0
    if not np.ptp(sample.weights):
        return sample
    stood_for = sample.weights * (n_others + is_in_x.sum()) / sample.weights.sum()
    return replace(sample, weights=(stood_for - is_in_x).clip(_LEAST_WEIGHT))


def _refuse_learned_labels(
    model: AnyModel, compared: _Compared, labeled: np.ndarray, n_rows: int
) -> bool:
    """Refuse labels that the model has learned. Return whether X has any rows of the fit."""
    has_twins = False
    for seen, frame in model.learners(compared.blocks):
        if seen.are_all(frame.iloc[labeled]):
            _refuse_as_learned(len(labeled), len(labeled))
        has_twin = seen.has_twin(frame)
        # A random sample holds twins of the fit's rows about as often as the whole table does.
        n_twins, of_others = has_twin[labeled].sum(), np.delete(has_twin, labeled)
        n_in_x = n_twins + of_others.sum() * (n_rows - len(labeled)) / max(len(of_others), 1)
        if binom.sf(n_twins - 1, len(labeled), n_in_x / n_rows) < _CHANCE_OF_A_MIX_UP:
            _refuse_as_learned(n_twins, len(labeled))
        has_twins |= bool(has_twin.any())
    return has_twins


def _refuse_as_learned(n_learned: int, n_labels: int) -> NoReturn:
    raise ValueError(
        f"{n_learned} of the {n_labels} labels in y are of rows that the model was fitted on, so "
        "they would flatter it. In y, give only the labels of a random sample of other rows. For "
        "one of this library's predictors, you may instead leave y out."
    )


def _find_the_fit(model: OwnModel, source: Source) -> np.ndarray:
    """Return the position in X of each row of the fit's record, or -1.

    Where rows repeat by nature, a twin is no proof. So a row is found only if X has it exactly as
    often as the fit had, and only if that is so of most of them.
    """
    seen, record = cast(SeenRows, model.seen), cast(LabeledRecord, model.record)
    hashes = cast(np.ndarray, seen.hashes)
    keys, kinds, n_fitted = np.unique(hashes, return_inverse=True, return_counts=True)
    n_found, hits = np.zeros(len(keys), int), []
    for positions, rows in source.blocks():
        found = pd.Index(keys).get_indexer(seen.hashes_of(model.aligned(rows)))
        positions, found = positions[found >= 0], found[found >= 0]
        n_found += np.bincount(found, minlength=len(keys))
        hits.append(np.c_[found, positions][n_found[found] <= n_fitted[found]])
    # The copies of a row in the fit are paired with those in X, in the order of both.
    places, is_sure = np.full(len(record.labels), -1), n_found == n_fitted
    if is_sure[kinds].mean() >= _SHARE_TO_FIND:
        found, positions = np.vstack(hits).T
        ours, theirs = kinds.argsort(kind="stable"), found.argsort(kind="stable")
        places[record.used[ours[is_sure[kinds[ours]]]]] = positions[theirs[is_sure[found[theirs]]]]
    return places


def _labels_of_the_fit(model: OwnModel, places: np.ndarray) -> pd.Series:
    """Return the fit's labels by their position in X, given `_find_the_fit` or an empty array."""
    values = model.record.labels if model.record and len(places) else np.empty(0, int)
    # A class that only y_val had has no name here.
    is_known = (places >= 0) & ((values >= 0) | (model.classes is None))
    return pd.Series(values[is_known], places[is_known]).sort_index()
