"""Finding the columns of X that a front end which was fitted on other rows cannot represent.

A front end is fitted on the pool alone, or kept by `warm_start`, only if it loses no column.
"""

import numpy as np
import pandas as pd

from ..support.warning import warn_the_caller
from .cells.distinct import Cells
from .cells.levels import is_identifier
from .columns.categories import has_common_level
from .columns.steps import MATERIAL_SHARE
from .front_end import FrontEnd
from .layout import Layout
from .pool_checks import REMEDIES
from .rows import Rows

_N_ROWS_FOR_A_MEDIAN = 100  # enough to find the value that nearly all rows share
_FEWEST_VARYING_ROWS = 5  # fewer are not worth a warning, however short X is


def lost_columns(front_end: FrontEnd, X: pd.DataFrame) -> list[str]:
    """Return the columns in which the front end cannot tell apart more than a few rows of X."""
    lost = {name for step in front_end.steps for name in step.lost_in(map(X.get, step.forms))}
    lost.update(name for name in front_end.unused_columns if _is_worth_reading(X[name]))
    return [name for name in front_end.schema.names if name in lost]


def flat_columns(
    labeled: np.ndarray, others: np.ndarray, layout: Layout, ratio: float = 0.0
) -> list[str]:
    """Return the columns that vary among the labelled rows, but not among the others.

    Both are encoded rows. A column may vary in the others up to `ratio` times as often.
    """
    own, theirs = _shares_off_median(labeled), _shares_off_median(others)
    varies = own > MATERIAL_SHARE
    sources = np.array(layout.sources)
    flat = np.setdiff1d(sources[varies], sources[varies & (theirs > ratio * own)])
    return [layout.columns[source] for source in flat]


def warn_of_unshared_columns(labeled: Rows, pool: Rows, layout: Layout) -> bool:
    """Warn of columns whose values in X the pool does not have. Return whether there are any.

    The usual cause is an earlier step of a Pipeline, which has recoded X but not the pool.
    """
    varies = (np.ptp(labeled.values, axis=0) > 0) & (np.ptp(pool.values, axis=0) > 0)
    shared = {layout.columns[layout.sources[slot]] for slot in np.flatnonzero(varies)}
    X = labeled.frame
    unshared = [name for name in layout.columns if name not in shared and _varies_much(X[name])]
    if unshared:
        warn_the_caller(
            f"The columns {unshared[:10]} vary in X, but X_unlabeled does not have those values. "
            f"The rows of X join the pool, so as to keep them.{REMEDIES}"
        )
    return bool(unshared)


def _varies_much(column: pd.Series) -> bool:
    """Return whether many rows differ from the commonest value, unless it is an identifier."""
    counts = column.value_counts(dropna=False).loc[lambda count: count > 0]
    n_many = max(_FEWEST_VARYING_ROWS, MATERIAL_SHARE * len(column))
    repeats = counts.max() >= n_many and len(counts) <= len(column) / 2
    return len(column) - counts.max() >= n_many and (column.dtype.kind in "biuf" or repeats)


def _is_worth_reading(column: pd.Series) -> bool:
    cells = Cells.of(column, [])
    positions = cells.positions
    varies = np.bincount(positions + 1).max() < (1 - MATERIAL_SHARE) * len(column)
    is_category = not is_identifier(positions, fewest=1) and has_common_level(cells)
    return varies and (column.dtype.kind in "biufmM" or is_category)


def _shares_off_median(values: np.ndarray) -> np.ndarray:
    """Return the share of each slot's rows that differ from its median."""
    sample = values[:: len(values) // _N_ROWS_FOR_A_MEDIAN + 1]
    return (values != np.quantile(sample, 0.5, axis=0, method="lower")).mean(axis=0)
