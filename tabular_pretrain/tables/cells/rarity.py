"""The rule that a model holds no word, level, phrase or unit from fewer than five rows.

What so few rows have may identify a person, and teaches a model little. Whatever stores text from
the user's cells asks `is_common` first, directly or through `common_keys`.

Both take `row_ids`, an integer for each row. Rows with the same id count as one, so that a caller
can keep copies, or the rows of one person, from making their own words common. None means that all
rows are distinct.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

# This is the usual smallest count that official statistics publish.
MIN_ROWS = 5


def is_common(
    holds: sparse.csr_array, positions: np.ndarray, row_ids: np.ndarray | None
) -> np.ndarray:
    """Return a mask of the items, such as words, that stand in at least `MIN_ROWS` rows.

    `holds` has shape (n_values, n_items), and is positive where a distinct value holds an item.
    `positions` has shape (n_rows,), and gives each row's value, or -1 to leave the row out.
    """
    has_item, is_counted = (holds > 0).astype(np.int32), positions >= 0
    values = positions[is_counted]
    if row_ids is None:
        return np.asarray(has_item.T @ np.bincount(values, minlength=holds.shape[0]) >= MIN_ROWS)
    if len(row_ids) != len(positions):
        raise ValueError(f"row_ids has {len(row_ids)} entries for {len(positions)} rows.")
    ids, distinct = pd.factorize(np.asarray(row_ids)[is_counted])
    has_value = _indicator(ids, values, (len(distinct), holds.shape[0]))
    return np.asarray((has_value @ has_item > 0).sum(axis=0) >= MIN_ROWS)


def common_keys(
    keys: Sequence[str | None], positions: np.ndarray, row_ids: np.ndarray | None
) -> set[str]:
    """Return the keys that stand in at least `MIN_ROWS` rows.

    Each distinct value has one key, such as its level or its unit, or None.
    """
    codes, distinct = pd.factorize(np.array(keys, object))
    holds = _indicator(np.flatnonzero(codes >= 0), codes[codes >= 0], (len(keys), len(distinct)))
    return set(distinct[is_common(holds, positions, row_ids)])


def _indicator(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a matrix that is positive at these places."""
    return sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape=shape)
