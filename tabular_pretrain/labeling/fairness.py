"""Refusing held-out rows that are no fair sample of a table."""

from typing import NoReturn

import numpy as np
import pandas as pd
from scipy.stats import norm

from ..model.discriminator import share_missed_by_chance
from ..model.evaluation import LabeledRecord
from ..model.residuals import Sample
from ..model.targets.statistics import moments
from ..tables.hashing import missing_shares
from ..tables.source import Source
from .models import Model, OwnModel, Predicted

REMEDY = "Label a small random sample of X, such as 100 rows, and pass it as y."

_N_COMPARED = 4000  # rows of X: a few times as many as are held out
_CHANCE = 2e-4  # that a fair sample fails a comparison, on either side
_FEWEST_TO_COMPARE, _BEYOND_DOUBT = 20, 5.0  # rows; standard errors, of traits that are skewed
_MOST_BEYOND = 0.1  # of the rows, as for the fit's own warning
# Differences that are no cause to refuse, however sure. The folds' models are not the final one.
_SLACK_OF_A_MEAN, _SLACK_OF_SURENESS, _SLACK_OF_GAPS = 0.005, 0.02, 0.01


def _refuse(reason: str) -> NoReturn:
    raise ValueError(
        f"The fit's labels are no fair sample of X: {reason}. That happens if rows_to_label chose "
        f"them, or if they come from other rows than X does. {REMEDY}"
    )


def check_fit(model: OwnModel, labels: LabeledRecord) -> None:
    """By what the fit found in its pool. Weights or X_val are the user's own answer to a bias."""
    fitted, weights = model.estimator._fitted, labels.weights[labels.weights > 0]
    is_answered = np.ptp(weights) or labels.n_train < len(labels.weights)
    if fitted.coverage.is_biased:
        _refuse(
            f"{1 - fitted.coverage.share_like_labeled:.0%} of the fit's pool lay beyond their reach"
        )
    if labels.is_reweighted or (fitted.biased_prior is not None and not is_answered):
        _refuse("the fit found them to be unlike its pool")


def distances(ours: np.ndarray, theirs: np.ndarray, sample: Sample, slack: float) -> np.ndarray:
    """Between the means of each column, beyond `slack`, in standard errors."""
    mean, variance = moments(ours, sample.weights)
    variance = np.maximum(variance, theirs.var(axis=0))
    errors = np.sqrt(variance * (1 / sample.n_effective(ours) + 1 / len(theirs)))
    return (np.abs(theirs.mean(axis=0) - mean) - slack) / np.maximum(errors, 1e-12)


def traits(ours: np.ndarray, theirs: np.ndarray) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """Of two sets of predictions: where they lie, and how far out."""
    if ours.shape[1] > 1:
        our_top, their_top = (each.max(axis=1, keepdims=True) for each in (ours, theirs))
        return [(ours, theirs, _SLACK_OF_A_MEAN), (our_top, their_top, _SLACK_OF_SURENESS)]
    # Not ranks: the folds' models part rows to which the final one gives the same answer.
    low, middle, high = np.quantile(np.r_[ours, theirs], [0.02, 0.5, 0.98])
    ours, theirs = ((x.clip(low, high) - middle) / (high - low or 1) for x in (ours, theirs))
    return [(ours, theirs, _SLACK_OF_A_MEAN), (abs(ours), abs(theirs), _SLACK_OF_SURENESS)]


def _others(scan: Source, known: pd.Index) -> np.ndarray:
    n_drawn = min(_N_COMPARED + len(known), len(scan))
    return np.setdiff1d(np.random.default_rng(0).choice(len(scan), n_drawn, replace=False), known)


def check_sample(
    model: Model, scan: Source, sample: Sample, predicted: Predicted, known: pd.Index
) -> None:
    """That the rows of y, for which the model `predicted` this, are like the others of X."""
    if min(len(drawn := _others(scan, known)), len(sample)) < _FEWEST_TO_COMPARE:
        return
    others = Predicted.stacked(model(rows) for _, rows in scan.blocks(drawn))
    for ours, theirs, slack in traits(predicted.means, others.means):
        if distances(ours, theirs, sample, slack).max() > _BEYOND_DOUBT:
            raise ValueError(
                "The labelled rows of y are no random sample of X: the model predicts otherwise "
                f"for them than for the rest, as it would if rows_to_label chose them. {REMEDY}"
            )


def check_table(
    model: OwnModel,
    scan: Source,
    known: pd.Index,
    sample: Sample,
    gaps: np.ndarray,
    columns: list[str],
    only_like: bool,
) -> None:
    """By random rows of X, apart from those at `known`. `gaps` are those of `sample`."""
    drawn = _others(scan, known)
    blocks = [
        (model(rows), missing_shares(model.aligned(rows), columns))
        for _, rows in scan.blocks(drawn)
    ]
    predicted = Predicted.stacked(each for each, _ in blocks)
    their_gaps, is_like = np.concatenate([each for _, each in blocks]), predicted.is_like
    if distances(gaps[:, None], their_gaps[:, None], sample, _SLACK_OF_GAPS) > norm.isf(_CHANCE):
        ours = np.average(gaps, weights=sample.weights)
        _refuse(f"{ours:.0%} of their cells are missing, but {their_gaps.mean():.0%} of its cells")
    if only_like:
        predicted = predicted.take(is_like)
    elif (~is_like).mean() > max(share_missed_by_chance(len(sample)), _MOST_BEYOND) + 1 / len(
        drawn
    ):
        _refuse(f"{(~is_like).mean():.0%} of its rows lie beyond their reach")
    if not len(predicted.means):
        return
    for ours, theirs, slack in traits(sample.predicted, predicted.means):
        if distances(ours, theirs, sample, slack).max() > norm.isf(_CHANCE / ours.shape[1]):
            _refuse("the model predicts otherwise for them than for X")
