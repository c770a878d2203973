"""The rows on which the student learns from the teachers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..tables.frames import stack
from ..tables.front_end import FrontEnd
from .rows import FeatureRows
from .training_set import TrainingSet

_SWAP_PROBABILITY = 0.2  # of a column, so that the row stays near a real one
_SHARE_NEAR_LABELS = 0.2  # where the teachers know most
_FEWEST_SPARE, _MOST_SPARE = 50, 1000  # as many as the labels that judge the teachers


def donors(n_parents: int, n_rows: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
    """(n_rows, n_columns): the real row from which each cell of an invented one comes.

    Most of a row's cells share theirs. The others show what each column does by itself.
    """
    own = rng.integers(n_parents, size=(n_rows, 1), dtype=np.int32)
    others = rng.integers(n_parents, size=(n_rows, n_columns), dtype=np.int32)
    return np.where(rng.random(others.shape, np.float32) < _SWAP_PROBABILITY, others, own)


class Transfer(NamedTuple):
    rows: FeatureRows  # in random order
    is_real: np.ndarray
    spare: FeatureRows  # on which to compare the student with its teachers


def transfer_rows(data: TrainingSet, front_end: FrontEnd, n_rows: int) -> Transfer:
    """About `n_rows`: real ones as far as they go, and invented ones.

    Some are always invented around the labelled rows, in case the pool lies elsewhere. The spare
    ones are of the pool, if it has enough.
    """
    labeled, pool = data.rows[: data.folds.n_train], data.pool
    rng, layout = np.random.default_rng(data.seed), front_end.layout
    n_near = int(_SHARE_NEAR_LABELS * n_rows)
    n_spare = min(len(pool) // 10, _MOST_SPARE) if len(pool) >= 10 * _FEWEST_SPARE else 0
    spare, pool = pool[:n_spare], pool[n_spare : n_spare + n_rows - n_near]
    real, gaps = np.r_[labeled.compact, pool.compact], np.r_[labeled.gaps, pool.gaps]
    counts = (len(labeled), n_near), (len(real), max(n_rows - n_near - len(real), 0))
    if labeled.table is None:
        picks = np.vstack([donors(*each, len(layout.columns), rng) for each in counts])
        invented, table = np.take_along_axis(real, picks[:, layout.sources], axis=0), None
        their_gaps = np.take_along_axis(gaps, picks, axis=0)
    else:  # a user's teacher reads the cells as they were given
        table = stack([labeled.table, pool.table])
        picks = np.vstack([donors(*each, table.shape[1], rng) for each in counts])
        cells = {name: table[name].array[own] for name, own in zip(table, picks.T, strict=True)}
        frame = pd.DataFrame(cells).astype(table.dtypes)
        _, invented, their_gaps = front_end.batch(frame)
        table = stack([table, frame]).reset_index(drop=True)
    if data.filler is not None:
        invented = data.filler.fill(invented, their_gaps)
    rows = FeatureRows(
        np.r_[real, invented], labeled.views, table=table, gaps=np.r_[gaps, their_gaps]
    )
    order = rng.permutation(len(rows))
    if n_spare:  # without their words, as the student sees them
        spare = FeatureRows(spare.compact, spare.views, table=spare.table, gaps=spare.gaps)
    else:
        left_out, order = np.split(order, [min(len(rows) // 10, _MOST_SPARE)])
        spare = rows[left_out]
    return Transfer(rows[order], order < len(real), spare)
