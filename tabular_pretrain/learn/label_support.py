"""Comparing the labelled rows with the pool, and finding the part of it that they stand for."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from ..model.evaluation import PoolCoverage
from ..model.label_support import LabelSupport
from ..model.missing_cost import MissingCost
from ..model.sample_test import N_ROWS_COMPARED, Verdict, variables_of_rows
from ..model.targets.scores import LEAST_PROBABILITY
from ..tables.front_end import FrontEnd
from ..tables.rows import Rows
from .differences import describe_differences
from .ensemble import Ensemble
from .pool_weights import compare_with_pool

# Fewer rows outside the support are outliers, and not a part of the pool to describe.
_FEWEST_ROWS_OUTSIDE = 10
_LEAST_SHARE_OUTSIDE = 0.01
_NOTICEABLE_WIDENING = 1.1  # as a factor on a row's error


class LabelsInPool(NamedTuple):
    """How the labelled rows lie in the pool. These are the fields of `Model` of the same names."""

    support: LabelSupport | None
    label_bias: np.ndarray | None
    pool_coverage: PoolCoverage


def locate_labels(ensemble: Ensemble, missing_cost: MissingCost | None) -> LabelsInPool:
    """Test whether the labelled rows are a fair sample of the pool, and find where they lie."""
    data, target, layout = ensemble.data, ensemble.target, ensemble.data.encoder.layout
    labeled, pool = data.labeled, data.pool
    with data.limited_threads():
        of_held_out = target.expected(target.predictions(ensemble.held_out_scores))
        # The student is not asked, since its own errors would pass for a difference in the rows.
        # `held_out_weights` ran this test too, but before there was a blend to ask.
        predictions = target.predictions(ensemble.scores(pool[:N_ROWS_COMPARED]))
        of_pool = target.expected(predictions)
        profile, verdict = compare_with_pool(data, of_held_out, of_pool)
        compared = variables_of_rows(pool[:N_ROWS_COMPARED], data.encoder.front_end)

        support, novelty = None, np.zeros(len(pool))
        exempt = {*data.row_counters, *_idle_dates(data.encoder.front_end, missing_cost, verdict)}
        if columns := [name for name in layout.columns if name not in exempt]:
            # Where only the predictions differ, any column may hold the cause.
            differing = [] if verdict.is_fair else verdict.columns or columns
            support = LabelSupport(
                labeled.values, pool.values, layout, columns, differing, data.folds.groups
            )
            novelty = support.novelty(pool.values)[:, 0]

    label_bias = None
    if target.is_categorical and not verdict.is_fair:
        label_bias = _label_bias(data.prior, predictions, novelty[: len(predictions)])

    max_widening, is_outside = _NOTICEABLE_WIDENING, novelty > 0
    if missing_cost is not None:
        widening = missing_cost.widening(np.r_[labeled.missing, pool.missing])
        max_widening = max(float(widening.max()), max_widening)
    is_a_part = is_outside.sum() >= max(_FEWEST_ROWS_OUTSIDE, _LEAST_SHARE_OUTSIDE * len(pool))
    others = pool[is_outside] if is_a_part else pool
    coverage = PoolCoverage(
        share_like_labeled=1 - float(is_outside.mean()) if len(pool) else np.nan,
        is_biased=not verdict.is_fair,
        max_widening=max_widening,
        profile=profile,
        fair_weightings=[each.is_fair for each in profile.verdicts(compared, of_pool)],
        differences="" if verdict.is_fair else _describe(verdict, labeled, others, ensemble),
    )
    return LabelsInPool(support, label_bias, coverage)


def _label_bias(prior: np.ndarray, predictions: np.ndarray, novelty: np.ndarray) -> np.ndarray:
    """Return the labels' class shares, divided by those predicted for the pool's novel rows.

    This is one step of the correction of Saerens, Latinne and Decaestecker (2002). More steps run
    away, since the model is unreliable there. Even shares would make a rare class common.
    """
    shares = np.average(predictions, axis=0, weights=novelty if novelty.any() else None)
    return prior / shares.clip(LEAST_PROBABILITY)


def _idle_dates(front_end: FrontEnd, cost: MissingCost | None, verdict: Verdict) -> list[str]:
    """Return the dates that the model does not need, and in which the pool is like the labels.

    Every row that is served will be later than the labelled ones, which alone is no cause to doubt.
    """
    if cost is None or front_end.drift is None:
        return []
    columns = front_end.layout.columns
    is_idle = cost.widening(np.eye(len(columns), dtype=bool)) < _NOTICEABLE_WIDENING
    dates = set(front_end.drift.moving) - set(verdict.columns)
    return [name for name in compress(columns, is_idle) if name in dates]


def _describe(verdict: Verdict, labeled: Rows, others: Rows, ensemble: Ensemble) -> str:
    """Return a sentence on how the pool, or its part outside the label support, differs."""
    data = ensemble.data
    if not verdict.columns:
        return f"The labelled rows are not a random sample of the pool: {verdict.reason}."
    details = describe_differences(labeled, others, data.encoder.layout, verdict.columns)
    if others is data.pool:
        return f"The labelled rows are not a random sample of the pool: {details}."
    return f"{len(others) / len(data.pool):.0%} of the pool is unlike the labelled rows: {details}."
