"""The rows on which the student learns from the teachers."""

import numpy as np
import pandas as pd

from ..preprocessing.frames import stack
from ..preprocessing.front_end import FrontEnd
from ..teachers.rows import Rows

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


def transfer_rows(
    labeled: Rows, pool: Rows, front_end: FrontEnd, n_rows: int, seed: int
) -> tuple[Rows, Rows]:
    """About `n_rows` in random order: real ones as far as they go, and invented ones.

    Some are always invented around the labelled rows, in case the pool lies elsewhere. Also return
    spare rows, on which to compare the student with its teachers: of the pool, if it has enough.
    """
    rng, layout = np.random.default_rng(seed), front_end.layout
    n_near = int(_SHARE_NEAR_LABELS * n_rows)
    n_spare = min(len(pool) // 10, _MOST_SPARE) if len(pool) >= 10 * _FEWEST_SPARE else 0
    spare, pool = pool[:n_spare], pool[n_spare : n_spare + n_rows - n_near]
    real = np.r_[labeled.compact, pool.compact]
    counts = (len(labeled), n_near), (len(real), max(n_rows - n_near - len(real), 0))
    if labeled.table is None:
        picks = np.vstack([donors(*each, len(layout.columns), rng) for each in counts])
        invented, table = np.take_along_axis(real, picks[:, layout.sources], axis=0), None
    else:  # a user's teacher reads the cells as they were given
        table = stack([labeled.table, pool.table])
        picks = np.vstack([donors(*each, table.shape[1], rng) for each in counts])
        cells = {name: table[name].array[own] for name, own in zip(table, picks.T, strict=True)}
        frame = pd.DataFrame(cells).astype(table.dtypes)
        invented, table = front_end.encode(frame), stack([table, frame]).reset_index(drop=True)
    rows = Rows(np.r_[real, invented], labeled.views, table=table)
    rows = rows[rng.permutation(len(rows))]
    if n_spare:  # without their words, as the student sees them
        return rows, Rows(spare.compact, spare.views, table=spare.table)
    n_spare = min(len(rows) // 10, _MOST_SPARE)
    return rows[n_spare:], rows[:n_spare]
