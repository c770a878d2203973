"""The table to choose from, in memory or in Parquet files, and its labels."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from ..support.types import FilePath, Vector
from ..tables import frames
from ..tables.frames import Schema, renamed
from ..tables.labels import RowOrder, as_labels, drop_missing_labels, find_missing_labels
from ..tables.parquet.files import ParquetFiles, as_frame
from ..tables.parquet.pool import ParquetPool
from ..tables.parquet.sampling import draw_rows
from ..tables.unlabeled import PoolLike, UnlabeledRows

OWNER = "rows_to_label"


class Indexed(Protocol):
    """Rows with which labels can be paired."""

    @property
    def has_own_index(self) -> bool:
        """Or else its rows go by their positions."""

    def __len__(self) -> int: ...

    def order(self) -> RowOrder:
        """With the index that its rows have as a frame."""


class Source(Indexed, Protocol):
    schema: Schema

    def draw(self, n_rows: int, seed: int) -> np.ndarray:
        """The positions of up to `n_rows` random rows."""

    def take(self, positions: np.ndarray) -> pd.DataFrame:
        """The columns of `schema`, indexed by position."""


@dataclass
class _InMemory:
    frame: pd.DataFrame
    schema: Schema

    @property
    def has_own_index(self) -> bool:
        return not self.frame.index.equals(pd.RangeIndex(len(self)))

    def order(self) -> RowOrder:
        return RowOrder(self.frame, len(self))

    def __len__(self) -> int:
        return len(self.frame)

    def draw(self, n_rows: int, seed: int) -> np.ndarray:
        drawn = draw_rows(np.array([len(self)]), n_rows, len(self), seed)  # as from files
        return np.random.default_rng(seed).permutation(drawn)

    def take(self, positions: np.ndarray) -> pd.DataFrame:
        return self.frame.iloc[positions].set_axis(positions)


class _OnDisk:
    has_own_index = False

    def __init__(self, files: ParquetFiles, schema: Schema | None) -> None:
        self.pool = ParquetPool(files, schema, None)
        self.schema = schema or Schema(tuple(self.pool.columns.names), True, True)

    def order(self) -> RowOrder:
        return stored_order(self.pool.files)

    def __len__(self) -> int:
        return self.pool.files.n_rows

    def draw(self, n_rows: int, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(self.pool.draw(n_rows, seed))

    def take(self, positions: np.ndarray) -> pd.DataFrame:
        frame = _read(self.pool.files, self.pool.columns, positions)
        return (
            renamed(frame, self.schema.names)
            if frame.empty
            else self.schema.align(frame, "X", OWNER)
        )


def stored_order(files: ParquetFiles) -> RowOrder:
    options = {"filesystem": files.filesystem, "partitioning": None, "use_pandas_metadata": True}
    stored = pq.read_table(files.paths, columns=[], **options).to_pandas()
    by_position = pd.DataFrame(index=pd.RangeIndex(files.n_rows))
    return RowOrder(stored if len(stored) == files.n_rows else by_position, files.n_rows)


def open_source(X: PoolLike | FilePath, schema: Schema | None) -> Source:
    """`schema` is that of a fitted estimator."""
    pool = UnlabeledRows(X)
    if pool.is_on_disk:
        return _OnDisk(ParquetFiles.of(pool), schema)
    schema = schema or Schema.of(pool.rows)
    return _InMemory(schema.align(pool.rows, "X", OWNER), schema)


def known_labels(y: Vector | None, source: Indexed) -> pd.Series:
    """The labels that there are, indexed by position."""
    if y is None:
        return pd.Series([], np.empty(0, int), object)
    if isinstance(y, pd.Series) and len(y) != len(source):
        if source.has_own_index:
            raise ValueError(
                f"y has {len(y)} labels, but X has {len(source)} rows, and an index of its own. "
                "Give y an entry for each row, as y.reindex(X.index) does."
            )
        positions = _as_positions(y.index, len(source), "The index of y")
        if not y.index.is_unique:
            raise ValueError(f"y has several labels for row {y.index[y.index.duplicated()][0]}.")
        labels = y.set_axis(positions).sort_index()
    else:
        labels = as_labels(y, source.order()).reset_index(drop=True)
    return drop_missing_labels(labels, find_missing_labels(labels))


def excluded_rows(exclude: ArrayLike | None, source: Indexed) -> np.ndarray:
    """Positions, from those or from a mask."""
    if isinstance(exclude, set | frozenset):
        exclude = list(exclude)
    given = np.asarray([] if exclude is None else exclude)
    if isinstance(exclude, pd.Index) and exclude.name != "position" and source.has_own_index:
        raise ValueError("exclude takes positions or a mask. Pass X.index.isin(...) for an index.")
    if given.dtype != bool:
        if len(given) == len(source) > 2 and np.isin(given, [0, 1]).all():
            raise ValueError("exclude is a mask of numbers. Pass it as bools.")
        return np.unique(_as_positions(given, len(source), "exclude"))
    if given.shape != (len(source),):
        raise ValueError(
            f"exclude is a mask of the shape {given.shape}, but X has {len(source)} rows."
        )
    source.order().check(exclude, "exclude")
    return np.flatnonzero(given)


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
    pool = UnlabeledRows(X)
    if pool.is_on_disk:
        files = ParquetFiles.of(pool)
        wanted = _as_positions(positions, files.n_rows, "positions")
        return _read(files, files.select(files.names), wanted)
    frame = pool.rows if isinstance(pool.rows, pd.DataFrame) else frames.as_frame(pool.rows, "X")[0]
    wanted = _as_positions(positions, len(frame), "positions")
    return frame.iloc[wanted].set_axis(wanted)


def _as_positions(given: ArrayLike, n_rows: int, name: str) -> np.ndarray:
    positions = np.asarray(given)
    if positions.ndim != 1 or (len(positions) and positions.dtype.kind not in "iu"):
        raise ValueError(f"{name} must be a list of row numbers, but is of {positions.dtype}.")
    if len(outside := positions[(positions < 0) | (positions >= n_rows)]):
        raise ValueError(f"{name} holds {outside[0]}, but X has the rows 0 to {n_rows - 1}.")
    return positions.astype(np.int64)


def _read(files: ParquetFiles, columns: pa.Schema, positions: np.ndarray) -> pd.DataFrame:
    ordered, places = np.unique(positions, return_inverse=True)
    pieces = [piece for part in files.parts(ordered) for piece in part.read(columns)]
    table = pa.concat_tables([columns.empty_table(), *pieces])
    return as_frame(table.take(places)).set_axis(positions)
