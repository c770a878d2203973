"""Measuring how good the model is, on the labelled rows that the folds held out."""

from dataclasses import replace

import numpy as np

from ..model.evaluation import Evaluation, Fidelity, LabeledRecord
from ..model.missing_cost import MissingCost
from ..model.summary import coarsened, held_out_summaries, pooled
from ..model.targets.classes import Classes
from ..model.targets.conformal import ConformalScores
from ..model.targets.distribution import RowFacts
from ..model.targets.scores import ScoringRows
from ..model.targets.statistics import unit_of
from ..model.targets.target import Target
from ..model.typical_rows import TypicalRows
from ..pretrain.layers.masks import varied_masks
from ..support.slicing import evenly_spaced
from ..tables.lost_columns import flat_columns
from ..tables.rows import concatenate
from ..tables.seen_rows import SeenRows
from .ensemble import Ensemble
from .folds import Folds, held_out_rows
from .labels import Labels
from .student import TrainedStudent
from .training_set import FeatureRows

# A quantity's own scores move by this share of their distance from the teachers', which no file
# holds. They move away, so that the intervals err on the wide side.
_BLUR = 0.05

_MOST_MASKED_ROWS = 3000
_MOST_MASKED_CELLS = 600_000
_MOST_MASKS_PER_ROW = 20
_MASK_PROBABILITY = 0.35  # high enough that some rows lose nearly all their cells

_MOST_ROWS_TO_SUMMARIZE = 1024
_MOST_TEXTS_TO_SUMMARIZE = 512  # words are slow to count
# Chosen rows vary a few times as often as the pool does, but not twenty times as often.
_LEAST_VARIATION_IN_THE_POOL = 0.05


def evaluate(
    trained: TrainedStudent, ensemble: Ensemble, labels: Labels, missing_cost: MissingCost | None
) -> Evaluation:
    """Score the held-out rows, and calibrate the conformal sets or intervals on them.

    The student has indirectly seen every label, so the teachers' out-of-fold predictions stand in
    for its own. If it scores worse than those even so, its own predictions are used.
    """
    data, target, folds = ensemble.data, ensemble.target, ensemble.data.folds
    rows, of_teachers, scoring = _add_unlearnable_rows(ensemble.cross_fitted_scores(), ensemble)
    scores, student_test = of_teachers, None
    if trained.test_rows is not None and trained.test_labels is not None and len(folds.held_out):
        own = trained.scores_with_words(data.labeled[folds.held_out])
        if ensemble.loss_of(own) > ensemble.loss_of(of_teachers[rows.searchsorted(folds.held_out)]):
            scores = _add_unlearnable_rows(own, ensemble)[1]
        else:
            student_test = trained.test_labels, trained.scores(trained.test_rows)

    predictions, held_out = target.predictions(scores), data.labeled[rows]
    metrics = target[rows].metrics(predictions, scoring)
    widening = missing_cost.widening(held_out.missing) if missing_cost else np.ones(len(rows))

    # Whoever has a row can compute the model's own scores for it, and look up what they led to.
    are_own = target.is_categorical and scores is not of_teachers
    blurred = scores if target.is_categorical else scores + _BLUR * (scores - of_teachers)
    facts = RowFacts.of(held_out.units.numpy(), blurred, np.zeros(len(rows)), widening)
    conformal, distribution = target.conformal_scores(rows, facts, scoring)
    by_class = target[rows].conformal_scores_by_class(predictions, folds.weights[rows])

    record = _record(ensemble, labels, rows, predictions, target.predictions(of_teachers))
    summaries = []
    if len(rows):
        summaries = held_out_summaries(record.sample(target), held_out.frame, are_own)
    unused = data.encoder.front_end.unused_columns
    return Evaluation(
        scores=target.widen_for_student(metrics, *student_test) if student_test else metrics,
        conformal=_for_a_file(conformal, are_own),
        conformal_by_class=[_for_a_file(each, are_own) for each in by_class],
        distribution=distribution,
        fidelity=measure_fidelity(*student_test, target) if student_test else None,
        summaries=summaries,
        seen=SeenRows.fit(data.labeled.frame, unused, folds.n_train),
        record=record,
    )


def measure_fidelity(soft_labels: np.ndarray, scores: np.ndarray, target: Target) -> Fidelity:
    """Compare the teachers' soft labels with the student's raw scores for the same rows."""
    theirs = target.predictions(target.to_scores(soft_labels, floor=0))
    own, chances, probabilities = target.predictions(scores), None, None
    if isinstance(target, Classes):
        of_its_class = soft_labels[np.arange(len(own)), own.argmax(axis=1)]
        chances = np.c_[target.confidence(theirs), target.confidence(own), of_its_class]
        order = np.lexsort(chances.T)  # so that they stand in no row's position
        chances, probabilities = chances[order], np.array([theirs, own], np.float32)[:, order]
    differences = target.expected(theirs) - target.expected(own)
    unit = unit_of(differences)
    errors = unit * (differences / unit).std(axis=0) / len(differences) ** 0.5
    return Fidelity(differences.mean(axis=0), errors, chances, probabilities)


def measure_missing_cost(trained: TrainedStudent, ensemble: Ensemble) -> MissingCost | None:
    """Mask cells in rows of the fit, and record how far that moves the student's predictions."""
    data, target, imputer = ensemble.data, ensemble.data.target, ensemble.data.imputer
    if imputer is None:
        return None
    out_of_fold = target.to_soft_labels(ensemble.held_out_scores)
    errors = np.abs(out_of_fold - target.soft_labels[data.folds.held_out]).sum(axis=1)
    usual_error = max(float(errors.mean()), 1e-3) if len(errors) else 1.0

    parts = [data.pool[:_MOST_MASKED_ROWS], data.labeled[:_MOST_MASKED_ROWS]]
    sample = concatenate(parts, with_frames=trained.word_effects is not None)
    n_rows, n_columns = sample.missing.shape
    n_masked = min(_MOST_MASKED_ROWS, _MOST_MASKED_CELLS // n_columns, _MOST_MASKS_PER_ROW * n_rows)
    positions = np.arange(n_masked) % n_rows
    rows = sample[positions]
    masks = varied_masks(n_masked, n_columns, _MASK_PROBABILITY, np.random.default_rng(0))
    masks = imputer.masked(masks) & ~rows.missing
    with data.limited_threads():
        masked = imputer.impute(replace(rows, missing=rows.missing | masks))
        scores = [trained.scores(each) for each in (masked, rows)]
        if (effects := trained.word_effects) is not None:  # a masked text loses its words too
            of_sample = FeatureRows.from_rows(sample[:n_masked], data.encoder).words
            words, texts = tuple(x[positions] for x in of_sample), data.encoder.layout.text_columns
            for own, each in zip(scores, (masked, rows), strict=True):
                own += effects(words, each.missing[:, texts])
        after, before = map(target.to_soft_labels, scores)
        return MissingCost.fit(masks, np.abs(after - before).sum(axis=1) / usual_error)


def summarize_rows(ensemble: Ensemble) -> TypicalRows:
    """Summarise the pool for explanations, or the labelled rows if the pool is short or unlike."""
    labeled, pool, word_effects = ensemble.data.labeled, ensemble.data.pool, ensemble.word_effects
    layout = labeled.encoder.layout
    is_alike = len(pool) >= len(labeled) and not flat_columns(
        labeled.values, pool.values, layout, _LEAST_VARIATION_IN_THE_POOL
    )
    rows = pool if is_alike else labeled
    n_rows = _MOST_TEXTS_TO_SUMMARIZE if word_effects else _MOST_ROWS_TO_SUMMARIZE
    rows = evenly_spaced(rows, n_rows)
    of_words = [word_effects.by_column(rows.words)] if word_effects else []
    return TypicalRows.fit(np.hstack([rows.values, *of_words], dtype=np.float32), layout)


def _add_unlearnable_rows(
    scores: np.ndarray, ensemble: Ensemble
) -> tuple[np.ndarray, np.ndarray, ScoringRows]:
    """Extend the raw scores of `Folds.held_out` to every row that any split held out.

    Where no model could be right, such as for a class that its fold lacks, the fold's mean label
    is the prediction. New rows will hold such labels too, so leaving them out would flatter. A row
    that was held out several times counts once.

    Return the sorted positions of the rows, their raw scores, and how they count.
    """
    target, folds = ensemble.target, ensemble.data.folds
    others = held_out_rows(folds.unlearnable)
    priors = [
        np.tile(np.average(target.soft_labels[train], 0, folds.weights[train]), (len(test), 1))
        for train, test in folds.unlearnable
    ]
    scores = np.vstack([scores, *(target.to_scores(each, floor=0) for each in priors)])
    weights = np.r_[ensemble.held_out_weights, folds.weights[others]]
    # Two rows were predicted by the same model if they share both their split and their blend.
    pairs = np.c_[folds.split_numbers, folds.blend_folds]
    models = np.r_[np.unique(pairs, axis=0, return_inverse=True)[1].ravel(), -1 - others]
    rows, kept = np.unique(np.r_[folds.held_out, others], return_index=True)
    groups = np.arange(len(rows)) if folds.groups is None else folds.groups[rows]
    n_copies = len(rows) / len(np.unique(groups)) if folds.are_copies else 1.0
    given = _first_split_of(folds)[rows] if folds.are_given else None
    return rows, scores[kept], ScoringRows(weights[kept], groups, models[kept], n_copies, given)


def _record(
    ensemble: Ensemble,
    labels: Labels,
    held_out: np.ndarray,
    predictions: np.ndarray,
    of_teachers: np.ndarray,
) -> LabeledRecord:
    """Return the record of every label that was passed, given the predictions for `held_out`."""
    folds, n_labels = ensemble.data.folds, len(labels.has_weight)
    used = np.flatnonzero(labels.has_weight)
    return LabeledRecord(
        predictions=_scattered(predictions, used[held_out], n_labels, np.nan),
        teacher_predictions=_scattered(of_teachers, used[held_out], n_labels, np.nan),
        labels=_scattered(ensemble.target.y, used, n_labels, 0),
        weights=_scattered(folds.weights, used, n_labels, 0),
        groups=_scattered(_groups_of(folds), used, n_labels, 0),
    )


def _for_a_file(conformal: ConformalScores, are_reproducible: bool) -> ConformalScores:
    """Return conformal scores in which no row can be looked up. See `SampleSummary.for_a_file`."""
    sizes = -coarsened(-conformal.sizes) if are_reproducible else conformal.sizes
    return replace(conformal, sizes=sizes, weights=pooled(conformal.weights))


def _first_split_of(folds: Folds) -> np.ndarray:
    """Return, for each labelled row, the number of the first split that holds it out, or -1."""
    numbers = np.full(len(folds.target), -1)
    for number, (_, test) in reversed(list(enumerate(folds.drawn))):
        numbers[test] = number
    return numbers


def _groups_of(folds: Folds) -> np.ndarray:
    return np.arange(len(folds.target)) if folds.groups is None else folds.groups


def _scattered(values: np.ndarray, positions: np.ndarray, n_rows: int, fill: float) -> np.ndarray:
    """Return `n_rows` entries, which are `values` at the positions and `fill` elsewhere."""
    scattered = np.full((n_rows, *values.shape[1:]), fill, values.dtype)
    scattered[positions] = values
    return scattered
