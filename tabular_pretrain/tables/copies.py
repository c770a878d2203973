"""Finding rows that are one and the same, and so must count once.

Copies come from a join or from oversampling, and a labelled row is often in the pool as well.
"""

import numpy as np
import pandas as pd

from ..support.slicing import evenly_spaced
from .hashing import cell_hashes, row_hashes

_LEAST_SHARE_OF_COPIES = 0.05  # of the rows; fewer hardly move a score
_FEWEST_DISTINCT_ROWS = 10  # to make folds of
_FEWEST_EQUAL_ROWS = 10  # of the pool, from which one of them may equal a row of X by chance
_N_POOL_ROWS_COMPARED = 2000  # these measure the share of chance matches to about a point


def find_copies(X: pd.DataFrame, pool: pd.DataFrame) -> np.ndarray | None:
    """Number the distinct rows of X, if they repeat more than chance explains. Else return None.

    Identifiers are ignored, since a copy often has one of its own. In a table of a few small
    categories rows repeat by nature, and so will new ones, so such repeats are not copies.
    """
    if len(X) < 2 * _FEWEST_DISTINCT_ROWS:
        return None
    X = X[_without_identifiers(X)]
    hashes, numbers, counts = np.unique(row_hashes(X), return_inverse=True, return_counts=True)
    share_with_a_copy = (counts[numbers] > 1).mean()
    if share_with_a_copy < _LEAST_SHARE_OF_COPIES or len(hashes) < _FEWEST_DISTINCT_ROWS:
        return None
    # A row repeats by chance about as often as it would if the columns were independent.
    shares = (np.unique(cell_hashes(X[name]), return_counts=True)[1] / len(X) for name in X)
    by_chance = len(hashes) * np.prod([each @ each for each in shares])
    if len(pool):
        of_pool = row_hashes(evenly_spaced(pool, _N_POOL_ROWS_COMPARED)[X.columns])
        # The pool may hold the rows of X themselves, which says nothing about chance.
        by_chance = max(by_chance, np.isin(of_pool, hashes).mean() - len(X) / len(pool))
    return numbers if share_with_a_copy > 2 * by_chance + _LEAST_SHARE_OF_COPIES else None


def identify_rows(X: pd.DataFrame, pool: pd.DataFrame, groups: np.ndarray | None) -> np.ndarray:
    """Return an id for each row of X and then of the pool. Rows that count as one share theirs.

    Those are the rows of one group, the copies of one row, and a row of X with its twin in the
    pool. If X has copies, then equal rows of the pool are taken for copies too. Other rows that
    happen to be equal count separately.
    """
    copies = find_copies(X, pool)
    ids = np.arange(len(X) + len(pool))
    if (of_labeled := copies if groups is None else groups) is not None:
        ids[: len(X)] = pd.factorize(of_labeled)[0]
    if not len(X) or not len(pool):
        return ids
    columns = X.columns if copies is None else _without_identifiers(X)
    ours, theirs = (pd.DataFrame({"hash": row_hashes(each[columns])}) for each in (X, pool))
    if copies is None:  # the nth of some equal rows in the pool is the twin of the nth in X
        ours["nth"], theirs["nth"] = (each.groupby("hash").cumcount() for each in (ours, theirs))
    else:
        ids[len(X) :] = len(X) + pd.factorize(theirs["hash"])[0]
    known = ours.assign(id=ids[: len(X)]).drop_duplicates(list(ours))
    twins = theirs.merge(known, how="left")["id"].to_numpy()
    ids[len(X) :] = np.where(np.isnan(twins), ids[len(X) :], twins)
    return ids


def is_copy_of(
    X: pd.DataFrame, pool: pd.DataFrame, is_other_row: np.ndarray | None = None
) -> np.ndarray:
    """Return which rows of the pool may be a row of X or a copy of one, even if equal by chance.

    A copy may have an identifier of its own, so those are ignored if the other columns suffice to
    tell the rows of X apart. Otherwise the table repeats by nature. There a row that is known not
    to be one of X, by the mask `is_other_row`, is no copy if the pool has many like it.
    """
    columns = _without_identifiers(X)
    hashes = row_hashes(X[columns])
    repeats = pd.Index(hashes).duplicated().mean() >= _LEAST_SHARE_OF_COPIES
    if not repeats or find_copies(X, pool) is not None:
        return np.isin(row_hashes(pool[columns]), hashes)
    of_pool = row_hashes(pool[X.columns])
    is_equal = np.isin(of_pool, row_hashes(X))
    if is_other_row is None:
        return is_equal
    _, numbers, counts = np.unique(of_pool, return_inverse=True, return_counts=True)
    return is_equal & ~(is_other_row & (counts[numbers] >= _FEWEST_EQUAL_ROWS))


def _without_identifiers(X: pd.DataFrame) -> list[str]:
    return [name for name, column in X.items() if not _is_identifier(column)]


def _is_identifier(column: pd.Series) -> bool:
    """Return whether each row has a whole number of its own, or a code without spaces."""
    if column.dtype.kind == "f":
        values = column.to_numpy(float, na_value=np.nan)
        if not np.isfinite(values).all() or (values % 1).any():
            return False
    if column.dtype.kind in "bmM" or not pd.Index(cell_hashes(column)).is_unique:
        return False
    return column.dtype.kind in "iuf" or not any(" " in str(cell) for cell in column)
