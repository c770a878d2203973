"""Going through a whole table, in memory or in Parquet files, a block at a time."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import _safe_indexing

from ..support.slicing import row_blocks
from ..support.types import FilePath
from ..tables.frames import labeled_frame
from ..tables.labels import RowOrder
from ..tables.parquet.files import ParquetFiles, as_frame
from ..tables.unlabeled import PoolLike, UnlabeledRows
from .sources import stored_order

Blocks = Iterator[tuple[np.ndarray, Any]]  # positions in X, and those rows


class _WithIndex:
    index: pd.Index

    @property
    def has_own_index(self) -> bool:
        return not self.index.equals(pd.RangeIndex(len(self.index)))


class InMemory(_WithIndex):
    """Its blocks keep the table's type, since another library's model may insist on it."""

    def __init__(self, X: Any) -> None:
        if isinstance(X, list | tuple | dict) and (frame := labeled_frame(X)) is not None:
            X = frame
        self.rows = X.tocsr() if sparse.issparse(X) else X
        self.names = list(getattr(X, "columns", ()))
        self.index = (
            X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(len(self))
        )

    def __len__(self) -> int:
        return self.rows.shape[0] if hasattr(self.rows, "shape") else len(self.rows)

    def order(self) -> RowOrder:
        return RowOrder(self.rows, len(self))

    def column(self, name: Hashable) -> pd.Series:
        if self.names:
            cells = self.rows[name]
            return cells if isinstance(cells, pd.Series) else pd.Series(cells.to_numpy(), name=name)
        return pd.Series(self.rows[:, name], name=name)

    def has_column(self, name: Hashable) -> bool:
        if self.names or not isinstance(self.rows, np.ndarray):
            return self.names.count(name) == 1
        return isinstance(name, int) and name in range(self.rows.shape[-1])

    def blocks(self, positions: np.ndarray | None = None) -> Blocks:
        """Of all rows, or of those at sorted `positions`."""
        positions = np.arange(len(self)) if positions is None else positions
        for block in row_blocks(len(positions)):
            yield positions[block], _safe_indexing(self.rows, positions[block])


class OnDisk(_WithIndex):
    def __init__(self, files: ParquetFiles, wanted: Sequence[str] | None) -> None:
        """Only the `wanted` columns are read. It is the model that complains of a missing one."""
        present = [name for name in wanted or () if name in files.names]
        self.files, self.columns = files, files.select(present or files.names)
        self.names, self._order = list(files.names), stored_order(files)
        self.index = cast(pd.DataFrame, self._order.table).index

    def __len__(self) -> int:
        return self.files.n_rows

    def order(self) -> RowOrder:
        return self._order

    def column(self, name: Hashable) -> pd.Series:
        column = self.files.select([str(name)])
        pieces = [piece for part in self.files.parts() for piece in part.read(column)]
        return as_frame(pa.concat_tables(pieces))[name]

    def has_column(self, name: Hashable) -> bool:
        return name in self.names

    def blocks(self, positions: np.ndarray | None = None) -> Blocks:
        start = 0
        for part in self.files.parts(positions):
            for piece in part.read(self.columns):
                for block in row_blocks(len(piece)):
                    frame = as_frame(piece[block])
                    places = np.arange(start, start := start + len(frame))
                    yield places if positions is None else positions[places], frame


Scan = InMemory | OnDisk


def open_scan(X: PoolLike | FilePath, wanted: Sequence[str] | None) -> Scan:
    pool = UnlabeledRows(X)
    scan = OnDisk(ParquetFiles.of(pool), wanted) if pool.is_on_disk else InMemory(pool.rows)
    if not len(scan):
        raise ValueError("X has no rows.")
    return scan
