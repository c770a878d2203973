"""The rows on which the student learns from the teachers."""

import numpy as np
import pandas as pd
import torch

from ..modules.graph import neighbor_weights
from ..preprocessing.frames import stack
from ..preprocessing.front_end import FrontEnd
from ..preprocessing.layout import Layout
from ..teachers.rows import Rows

_MAX_PARENTS = 4000  # finding their neighbours costs their square
_N_NEIGHBORS = 10  # near enough that the line to one stays among real rows
_SWAP_PROBABILITY = 0.2  # of a column, so that the row stays near real ones
_SHARE_NEAR_LABELS = 0.2  # where the teachers know most


def invent_rows(parents: Rows, layout: Layout, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Compact rows like `parents`.

    Half lie on the line through a row and a neighbour, which keeps relations between columns. The
    others take some columns from random rows, which shows what each column does by itself.
    """
    parents = parents[rng.permutation(len(parents))[:_MAX_PARENTS]]
    compact, sources = parents.compact, list(layout.sources)
    if not n_rows or len(parents) < 2:
        return compact[:0]
    points = torch.from_numpy(parents.embedding)
    graph = neighbor_weights(points, points, _N_NEIGHBORS, power=1, skip_self=True)
    neighbors = graph.indices.reshape(len(parents), -1)

    first = rng.integers(len(parents), size=n_rows)
    second = neighbors[first, rng.integers(neighbors.shape[1], size=n_rows)]
    share = rng.uniform(-0.25, 0.5, (n_rows, 1)).astype(np.float32)
    own, other = compact[first], compact[second]
    chances = rng.random((n_rows, len(layout.columns)), np.float32)[:, sources]
    ordered = np.sort(compact, axis=0)
    is_discrete = np.array([bool(levels) for levels in layout.levels])
    is_discrete |= (np.diff(ordered, axis=0) > 0).sum(axis=0) < 2  # flags
    between = (own + share * (other - own)).clip(ordered[0], ordered[-1])
    rows = np.where(is_discrete, np.where(chances < np.abs(share), other, own), between)

    swapped = rows[: n_rows // 2]
    donors = rng.integers(len(parents), size=(len(swapped), len(layout.columns)))[:, sources]
    is_swapped = rng.random((len(swapped), len(layout.columns)), np.float32) < _SWAP_PROBABILITY
    np.copyto(swapped, np.take_along_axis(compact, donors, 0), where=is_swapped[:, sources])
    return rows


def _swapped(table: pd.DataFrame, n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Rows of the table, with some cells from other rows."""
    own = rng.integers(len(table), size=n_rows)
    columns = {}
    for name, column in table.items():
        is_swapped = rng.random(n_rows) < _SWAP_PROBABILITY
        columns[name] = column.array[np.where(is_swapped, rng.permutation(own), own)]
    return pd.DataFrame(columns).astype(table.dtypes)


def transfer_rows(labeled: Rows, pool: Rows, front_end: FrontEnd, n_rows: int, seed: int) -> Rows:
    """About `n_rows` in random order: real ones as far as they go, and invented ones.

    Some are always invented around the labelled rows, in case the pool lies elsewhere.
    """
    rng, layout, views = np.random.default_rng(seed), front_end.layout, labeled.views
    n_near = int(_SHARE_NEAR_LABELS * n_rows)
    pool = pool[: n_rows - n_near]
    real = np.r_[labeled.compact, pool.compact]
    n_lacking = max(n_rows - n_near - len(real), 0)
    if labeled.table is None:
        near = invent_rows(labeled, layout, n_near, rng)
        others = invent_rows(Rows(real, views), layout, n_lacking, rng)
        return Rows(rng.permutation(np.r_[real, near, others]), views)
    # A user's teacher reads cells as they were given, and those cannot be interpolated.
    table = stack([labeled.table, pool.table])
    invented = stack([_swapped(labeled.table, n_near, rng), _swapped(table, n_lacking, rng)])
    table = stack([table, invented]).reset_index(drop=True)
    rows = Rows(np.r_[real, front_end.encode(invented)], views, table=table)
    return rows[rng.permutation(len(rows))]
