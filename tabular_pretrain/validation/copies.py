"""Labelled rows that are copies of each other, as a join or oversampling leaves them."""

import numpy as np
import pandas as pd

_LEAST_SHARE, _FEWEST_GROUPS, _N_COMPARED = 0.05, 10, 2000


def _hashes(frame: pd.DataFrame) -> np.ndarray:
    """(n_rows, n_columns)"""
    columns = (x.map(str) if x.dtype == object else x for _, x in frame.items())  # even a list
    hashed = [pd.util.hash_pandas_object(x, index=False, categorize=False) for x in columns]
    return np.column_stack(hashed)


def _keys(cells: np.ndarray) -> np.ndarray:
    return cells @ (2 * np.arange(cells.shape[1], dtype=np.uint64) + 1)


def groups_of_copies(X: pd.DataFrame, pool: pd.DataFrame) -> np.ndarray | None:
    """A number for each distinct row, if copies must be held out together; else None.

    In a table of a few small categories rows repeat by nature, and so will new ones. There a copy
    among the training rows is no leak.
    """
    if len(X) < 2 * _FEWEST_GROUPS:
        return None
    cells = _hashes(X)
    keys, groups, counts = np.unique(_keys(cells), return_inverse=True, return_counts=True)
    with_a_copy = (counts[groups] > 1).mean()
    if with_a_copy < _LEAST_SHARE or len(keys) < _FEWEST_GROUPS:
        return None
    shares = (np.unique(column, return_counts=True)[1] / len(X) for column in cells.T)
    by_chance = len(keys) * np.prod([each @ each for each in shares])
    if len(pool):
        of_pool = _keys(_hashes(pool.iloc[:: -(-len(pool) // _N_COMPARED)]))
        by_chance = max(by_chance, np.isin(of_pool, keys).mean())
    return groups if with_a_copy > 2 * by_chance + _LEAST_SHARE else None
