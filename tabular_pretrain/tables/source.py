"""A table that is read in pieces, whether it is in memory or in Parquet files."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import _safe_indexing

from ..support.slicing import row_blocks
from ..support.types import FilePath, TableLike
from .frames import as_frame, count_rows, labeled_frame, refuse_lazy_frame
from .labels import RowOrder, has_default_index
from .parquet.files import ParquetFiles, to_pandas
from .unlabeled import PoolLike, UnlabeledRows

Blocks = Iterator[tuple[np.ndarray, Any]]  # each is some positions, and the rows at them

# Decoding more rows than are drawn mixes more row groups, but takes longer. We decode this many
# cells, or this many rows for each one that is drawn, whichever is more.
_CELLS_TO_DECODE = 2**28
_DECODED_FOR_EACH_ROW = 4
_FEWEST_ROW_GROUPS = 64  # so that a sample spans the range of a sorted table


class Source(ABC):
    """A table whose rows are addressed by position. `open_source` makes one.

    Attributes
    ----------
    names : list
        The labels of all its columns. An array has none.
    """

    names: list[Any]

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def index(self) -> pd.Index:
        """Return the index that the table has as a pandas frame."""

    @property
    def has_own_index(self) -> bool:
        """Return whether the index is anything but the positions of the rows."""
        return not has_default_index(self.index)

    @abstractmethod
    def order(self) -> RowOrder:
        """Return what a vector that is paired with these rows is checked against."""

    def has_column(self, name: Hashable) -> bool:
        """Return whether `name` stands for exactly one column."""
        return self.names.count(name) == 1

    @abstractmethod
    def column(self, name: Hashable) -> pd.Series:
        """Return one whole column."""

    @abstractmethod
    def blocks(self, positions: np.ndarray | None = None) -> Blocks:
        """Yield all rows, or those at the sorted `positions`, in blocks of a bounded size."""

    @abstractmethod
    def take(self, positions: np.ndarray) -> pd.DataFrame:
        """Return the rows at `positions` in that order, as a frame that is indexed by position."""

    @abstractmethod
    def draw(self, n_rows: int, seed: int) -> np.ndarray:
        """Return the sorted positions of up to `n_rows` random rows."""


class MemorySource(Source):
    """A table in memory. Its blocks keep its type, on which another library's model may insist."""

    def __init__(self, table: TableLike) -> None:
        refuse_lazy_frame(table)
        if isinstance(table, list | tuple | dict) and (frame := labeled_frame(table)) is not None:
            table = frame
        # Not every sparse format can give rows.
        self.rows: Any = cast(Any, table).tocsr() if sparse.issparse(table) else table
        self.names = list(getattr(table, "columns", ()))

    def __len__(self) -> int:
        return count_rows(self.rows)

    @property
    def index(self) -> pd.Index:
        is_pandas = isinstance(self.rows, pd.DataFrame | pd.Series)
        return self.rows.index if is_pandas else pd.RangeIndex(len(self))

    def order(self) -> RowOrder:
        return RowOrder(self.rows, len(self))

    def has_column(self, name: Hashable) -> bool:
        if isinstance(self.rows, np.ndarray):
            return isinstance(name, int) and name in range(self.rows.shape[-1])
        return super().has_column(name)

    def column(self, name: Hashable) -> pd.Series:
        if self.names:
            cells = self.rows[name]
            return cells if isinstance(cells, pd.Series) else pd.Series(cells.to_numpy(), name=name)
        return pd.Series(self.rows[:, name], name=name)

    def blocks(self, positions: np.ndarray | None = None) -> Blocks:
        positions = np.arange(len(self)) if positions is None else positions
        for block in row_blocks(len(positions)):
            yield positions[block], _safe_indexing(self.rows, positions[block])

    def take(self, positions: np.ndarray) -> pd.DataFrame:
        return self._frame.iloc[positions].set_axis(positions)

    def draw(self, n_rows: int, seed: int) -> np.ndarray:
        return draw_rows(np.array([len(self)]), n_rows, len(self), seed)

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return self.rows if isinstance(self.rows, pd.DataFrame) else as_frame(self.rows, "X")[0]


class ParquetSource(Source):
    """A table in Parquet files, of whose rows only `columns` are read."""

    def __init__(self, files: ParquetFiles, columns: pa.Schema) -> None:
        if not files.n_rows:
            raise ValueError(f"There are no rows in {files.path}.")
        self.files, self.columns, self.names = files, columns, list(files.names)

    def __len__(self) -> int:
        return self.files.n_rows

    @cached_property
    def index(self) -> pd.Index:
        return self.files.read_index()

    def order(self) -> RowOrder:
        return RowOrder(pd.DataFrame(index=self.index), len(self))

    def column(self, name: Hashable) -> pd.Series:
        return to_pandas(self._read(self.files.select([str(name)]), None))[name]

    def blocks(self, positions: np.ndarray | None = None) -> Blocks:
        start = 0
        for segment in self.files.segments(positions):
            for piece in segment.read(self.columns):
                for block in row_blocks(len(piece)):
                    frame = to_pandas(piece[block])
                    places = np.arange(start, start + len(frame))
                    start += len(frame)
                    yield places if positions is None else positions[places], frame

    def take(self, positions: np.ndarray) -> pd.DataFrame:
        ordered, places = np.unique(positions, return_inverse=True)
        table = self._read(self.columns, ordered)
        if not np.array_equal(ordered, positions):
            table = table.take(places)
        return to_pandas(table).set_axis(positions)

    def draw(self, n_rows: int, seed: int) -> np.ndarray:
        n_to_decode = max(_CELLS_TO_DECODE // len(self.columns), _DECODED_FOR_EACH_ROW * n_rows)
        return draw_rows(self.files.group_sizes, n_rows, n_to_decode, seed)

    def _read(self, columns: pa.Schema, positions: np.ndarray | None) -> pa.Table:
        segments = self.files.segments(positions)
        pieces = [piece for segment in segments for piece in segment.read(columns)]
        return pa.concat_tables(pieces) if pieces else columns.empty_table()


def open_source(X: PoolLike | FilePath, wanted: Sequence[str] | None = None) -> Source:
    """Return a table, an `UnlabeledRows` or the path of Parquet files as a `Source`.

    Of files, only the `wanted` columns are read. One that they lack is left for the model to
    complain of, as it would of a frame.
    """
    pool = UnlabeledRows(X)
    if pool.is_on_disk:
        files = ParquetFiles.from_pool(pool)
        present = [name for name in wanted or () if name in files.names]
        return ParquetSource(files, files.select(present or files.names))
    if not len(source := MemorySource(pool.rows)):
        raise ValueError("X has no rows.")
    return source


def draw_rows(group_sizes: np.ndarray, n_rows: int, n_to_decode: int, seed: int) -> np.ndarray:
    """Return the sorted positions of up to `n_rows` rows, each about as likely as any other.

    A Parquet row group must be decoded whole, so only groups that hold about `n_to_decode` rows
    take part. They are spread evenly from the first row to the last, in case the table is sorted.
    """
    rng, total = np.random.default_rng(seed), int(group_sizes.sum())
    if n_rows >= total:
        return np.arange(total)
    n_groups = max(_FEWEST_ROW_GROUPS, math.ceil(len(group_sizes) * n_to_decode / total))
    if n_groups >= len(group_sizes):
        return np.sort(rng.choice(total, n_rows, replace=False, shuffle=False))
    ends = group_sizes.cumsum()
    # The groups are a stratified sample in proportion to their size, so they share the rows evenly.
    hit = ends.searchsorted(
        (np.arange(n_groups) + rng.random(n_groups)) * total / n_groups, "right"
    )
    groups, quotas = np.unique(np.resize(rng.permutation(hit), n_rows), return_counts=True)
    drawn = [
        end - size + rng.choice(size, min(quota, size), replace=False)
        for end, size, quota in zip(ends[groups], group_sizes[groups], quotas, strict=True)
    ]
    return np.sort(np.concatenate(drawn))
