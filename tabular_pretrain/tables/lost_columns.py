"""The one check of whether what was made from some rows still serves the labelled ones.

A pretraining on the pool alone, a warm or frozen encoder and the reference rows of `explain` are
all kept only if no column is lost.
"""

import numpy as np
import pandas as pd

from .cells.distinct import Cells
from .cells.levels import is_identifier
from .columns.steps import MATERIAL_SHARE
from .front_end import FrontEnd
from .layout import Layout


def lost_columns(front_end: FrontEnd, X: pd.DataFrame) -> list[str]:
    """Those in which more than a few rows of X hold what `front_end` cannot tell apart."""
    lost = {name for step in front_end.steps for name in step.lost_in(map(X.get, step.forms))}
    lost.update(name for name in front_end.unused_columns if _is_worth_reading(X[name]))
    return [name for name in front_end.schema.names if name in lost]


def flat_columns(
    labeled: np.ndarray, others: np.ndarray, layout: Layout, ratio: float = 0.0
) -> list[str]:
    """Those that vary in the labelled compact rows, and at most `ratio` as often in the others."""
    own, theirs = _unusual_shares(labeled), _unusual_shares(others)
    varies = own > MATERIAL_SHARE
    sources = np.array(layout.sources)
    flat = np.setdiff1d(sources[varies], sources[varies & (theirs > ratio * own)])
    return [layout.columns[source] for source in flat]


def _is_worth_reading(column: pd.Series) -> bool:
    positions = Cells.of(column, []).positions
    varies = np.bincount(positions + 1).max() < (1 - MATERIAL_SHARE) * len(column)
    return varies and (column.dtype.kind in "biufmM" or not is_identifier(positions, fewest=1))


def _unusual_shares(rows: np.ndarray) -> np.ndarray:
    """Of each slot: the rows that are not at its median, which is its mode if it hardly varies."""
    return (rows != np.quantile(rows[:: len(rows) // 100 + 1], 0.5, axis=0, method="lower")).mean(
        axis=0
    )
