"""The arguments of the labelling calls that name rows of X by their position."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..support.types import FilePath, Vector
from ..tables.labels import as_labels, drop_missing_labels, find_missing_labels
from ..tables.source import Source, open_source
from ..tables.unlabeled import PoolLike


def take_rows(X: PoolLike | FilePath, positions: ArrayLike) -> pd.DataFrame:
    """Return the rows at `positions`, such as `rows_to_label` gives, in that order.

    Parameters
    ----------
    X : DataFrame, array, UnlabeledRows, or the path of a Parquet file or folder
        Of files, only the row groups that hold these rows are read. A path gives every column,
        keys included.
    positions : array of int

    Returns
    -------
    DataFrame indexed by position

    See Also
    --------
    rows_to_label : Chooses the rows to label next.

    Examples
    --------
    >>> take_rows(pd.DataFrame({"age": [25, 40, 31]}, index=list("abc")), [2, 0])["age"].to_dict()
    {2: 31, 0: 25}
    """
    source = open_source(X)
    return source.take(_as_positions(positions, len(source), "positions"))


def known_labels(y: Vector | None, source: Source) -> pd.Series:
    """Return the labels that are not missing, indexed by the positions of their rows.

    y has an entry for each row, or is a Series of some labels that is indexed by position.
    """
    if y is None:
        return pd.Series([], np.empty(0, int), object)
    if isinstance(y, pd.Series) and len(y) != len(source):
        if _may_be_keys(y.index, source):
            raise ValueError(
                f"y has {len(y)} labels, but X has {len(source)} rows, and an index of its own. "
                "Give y an entry for each row, as y.reindex(X.index) does. The index of Parquet "
                "files is pd.read_parquet(path, columns=[]).index. If y is indexed by position, "
                "say so with y.rename_axis('position')."
            )
        positions = _as_positions(y.index, len(source), "The index of y")
        if not y.index.is_unique:
            raise ValueError(f"y has several labels for row {y.index[y.index.duplicated()][0]}.")
        labels = y.set_axis(positions).sort_index()
    else:
        labels = as_labels(y, source.order()).reset_index(drop=True)
    return drop_missing_labels(labels, find_missing_labels(labels))


def excluded_rows(exclude: ArrayLike | None, source: Source) -> np.ndarray:
    """Return the sorted positions that `exclude` names, as a list of them or as a mask."""
    if isinstance(exclude, set | frozenset):
        exclude = list(exclude)
    given = np.asarray([] if exclude is None else exclude)
    if isinstance(exclude, pd.Index) and _may_be_keys(exclude, source):
        raise ValueError("exclude takes positions or a mask. Pass X.index.isin(...) for an index.")
    if given.dtype != bool:
        is_full = len(given) == len(source) > 2
        if is_full and (given.dtype.kind not in "iu" or np.isin(given, [0, 1]).all()):
            raise ValueError(
                f"exclude has an entry for each row, but is of {given.dtype}. Pass a mask as "
                "bools, such as labels.notna()."
            )
        return np.unique(_as_positions(given, len(source), "exclude"))
    if given.shape != (len(source),):
        raise ValueError(
            f"exclude is a mask of the shape {given.shape}, but X has {len(source)} rows."
        )
    source.order().check(exclude, "exclude")
    return np.flatnonzero(given)


def _may_be_keys(index: pd.Index, source: Source) -> bool:
    """Return whether an index may name rows by the table's own index, and not by position."""
    return index.name != "position" and source.has_own_index


def _as_positions(given: ArrayLike, n_rows: int, name: str) -> np.ndarray:
    positions = np.asarray(given)
    if positions.ndim != 1 or (len(positions) and positions.dtype.kind not in "iu"):
        raise ValueError(f"{name} must be a list of row numbers, but is of {positions.dtype}.")
    if len(outside := positions[(positions < 0) | (positions >= n_rows)]):
        raise ValueError(f"{name} holds {outside[0]}, but X has the rows 0 to {n_rows - 1}.")
    return positions.astype(np.int64)
