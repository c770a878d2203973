"""Labelled rows that are copies of each other, as a join or oversampling leaves them."""

import numpy as np
import pandas as pd

_LEAST_SHARE = 0.05  # of the rows; fewer copies hardly move a score
_FEWEST_GROUPS = 10  # to make folds of
_N_COMPARED = 2000  # pool rows, which measure that share to a point


def _keys(rows: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(np.array([row.tobytes() for row in rows + 0.0], object))


def groups_of_copies(labeled: np.ndarray, pool: np.ndarray) -> np.ndarray | None:
    """A number for each distinct compact row, if copies must be held out together; else None.

    In a table of a few small categories rows repeat by nature, and so will new ones. There a copy
    among the training rows is no leak.
    """
    if len(labeled) < 2 * _FEWEST_GROUPS:
        return None
    keys, groups, counts = np.unique(_keys(labeled), return_inverse=True, return_counts=True)
    with_a_copy = (counts[groups] > 1).mean()
    if with_a_copy < _LEAST_SHARE or len(keys) < _FEWEST_GROUPS:
        return None
    shares = (np.unique(column, return_counts=True)[1] / len(labeled) for column in labeled.T)
    by_chance = len(keys) * np.prod([each @ each for each in shares])
    if len(pool):
        of_pool = _keys(pool[:: -(-len(pool) // _N_COMPARED)])
        by_chance = max(by_chance, np.isin(of_pool, keys).mean())
    return groups if with_a_copy > 2 * by_chance + _LEAST_SHARE else None
