"""Finding the part of the pool that the labelled rows stand for."""

import numpy as np

from ..model.attribution import sensitivities
from ..model.discriminator import share_missed_by_chance
from ..model.evaluation import PoolCoverage
from ..model.label_support import LabelSupport
from ..model.missing_cost import MissingCost
from ..support.slicing import shuffled
from ..support.threads import at_most_threads
from ..tables.layout import Layout
from ..tables.rows import Rows
from .differences import describe_differences
from .ensemble import Ensemble
from .student import TrainedStudent

_CELLS_TO_PROBE = 8192  # each costs one prediction
_FEWEST_ROWS_TO_PROBE = 32
_FEWEST_ROWS_OUTSIDE = 10  # fewer are outliers, and not a part of the pool
_MATERIAL_SHARE = 0.1  # of the pool, which is enough to move a score beyond its interval
_NOTICEABLE_WIDENING = 1.1  # as a factor on a row's error

_SHARE_OF_THE_VARIANCE = 0.95  # of the predictions; what a model makes of noise lies in the rest
_STANDARD_ERRORS = 3.0  # that a column's effect must exceed in a table of `_NARROW` columns
_NARROW = 5
_POOL_ROWS_COMPARED = 2000
# A column is untested if it varies in fewer than the first share of the labelled rows, and in more
# than the second share of the pool.
_HARDLY = 0.05
_OFTEN = 0.2


def fit_label_support(
    trained: TrainedStudent, ensemble: Ensemble, missing_cost: MissingCost | None
) -> tuple[LabelSupport | None, np.ndarray | None, PoolCoverage]:
    """Find where the labelled rows lie, in the columns that matter, and compare the pool with it.

    Return the label support, or None if no column matters; the mean of the labels, if they are
    biased; and how much of the pool they cover.
    """
    data, layout = ensemble.data, ensemble.data.encoder.layout
    labeled, pool, groups = data.labeled, data.pool, data.folds.groups
    max_widening = _NOTICEABLE_WIDENING
    if missing_cost is not None:
        widening = missing_cost.widening(np.r_[labeled.missing, pool.missing])
        max_widening = max(float(widening.max()), max_widening)
    with at_most_threads(1):
        if not (matters := _columns_that_matter(trained, ensemble)).any():
            return None, None, PoolCoverage(1.0 if len(pool) else np.nan, False, max_widening)
        support = LabelSupport(labeled.values, pool.values, layout, matters, groups)
        is_outside = support.novelty(pool.values)[:, 0] > 0

    share = float(is_outside.mean()) if len(pool) else np.nan
    n_independent = len(labeled) if groups is None else len(np.unique(groups))
    is_biased = support.discriminator is not None or (
        share >= max(share_missed_by_chance(n_independent), _MATERIAL_SHARE)
        and is_outside.sum() >= _FEWEST_ROWS_OUTSIDE
    )
    is_incomplete, differences = bool(is_biased and share >= _MATERIAL_SHARE), ""
    if is_incomplete:
        outside = pool[is_outside]
        differences = describe_differences(labeled[data.train], outside, layout, support.columns)
    coverage = PoolCoverage(1 - share, is_incomplete, max_widening, differences)
    return support, data.prior if is_biased else None, coverage


def columns_with_an_effect(moves: np.ndarray, error: float) -> np.ndarray:
    """Return a mask of the columns that clearly move the labelled rows' predictions.

    `moves` says how far each column moves their raw scores, and `error` is the standard error of
    such a move. A wide table spreads its effects thinly, so less is asked of each column.
    """
    order = np.argsort(-moves)
    total = np.square(moves[order]).cumsum()
    leading = order[: 1 + total.searchsorted(_SHARE_OF_THE_VARIANCE * total[-1])]
    least = _STANDARD_ERRORS * error * min(_NARROW / len(moves), 1) ** 0.5
    return np.isin(np.arange(len(moves)), leading) & (moves > least + 1e-3)


def untested_columns(
    labeled: np.ndarray, pool: np.ndarray, layout: Layout, dates: list[str]
) -> np.ndarray:
    """Return a mask of the columns that vary in the pool, but too little in the labelled rows.

    The labels cannot show the effect of such a column. It may name the one clinic that gave them,
    or be a date of which they span less than half.
    """
    untested, sources = np.zeros(len(layout.columns), bool), np.array(layout.sources)
    if not len(pool := pool[:_POOL_ROWS_COMPARED]):
        return untested
    usual = np.quantile(labeled, 0.5, axis=0, method="lower")
    own, theirs = ((values != usual).mean(axis=0) for values in (labeled, pool))
    untested[sources[(own < _HARDLY) & (theirs > _OFTEN)]] = True
    for source in np.flatnonzero(np.isin(layout.columns, dates)):
        times = (values[:, layout.sources.index(source)] for values in (labeled, pool))
        ours, others = (np.quantile(each, [0.05, 0.95]) for each in times)
        untested[source] |= np.ptp(ours) < np.ptp([ours, others]) / 2
    return untested


def _columns_that_matter(trained: TrainedStudent, ensemble: Ensemble) -> np.ndarray:
    data, target, front_end = ensemble.data, ensemble.data.target, ensemble.data.encoder.front_end
    layout, n_columns = front_end.layout, len(front_end.layout.columns)

    def scores(values: np.ndarray) -> np.ndarray:
        complete = Rows.without_frame(values, np.zeros((len(values), n_columns), bool))
        return target.centered_scores(trained.scores(complete))

    sample = data.labeled.values[shuffled(len(data.labeled), _CELLS_TO_PROBE)]
    probed = sample[: max(_CELLS_TO_PROBE // n_columns, _FEWEST_ROWS_TO_PROBE)]
    moves = sensitivities(scores, probed, np.array(layout.sources))
    error = target.noise(ensemble.loss) / data.folds.n_train**0.5
    dates = front_end.drift.moving if front_end.drift else []
    untested = untested_columns(sample, data.pool.values, layout, dates)
    return columns_with_an_effect(moves, error) | untested
