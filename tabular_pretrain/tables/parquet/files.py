"""Reading a Parquet file or folder, a bounded piece at a time."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import dataset, fs

from ...support.types import FilePath
from ..frames import Schema
from ..unlabeled import UnlabeledRows
from .columns import FileColumns, partition_values, shared_names, shared_schema, typed_like

_CELLS_PER_PIECE = 2**21  # 16 MB as float64, so that the front end's copies stay small
_BYTES_AT_ONCE = 2**26  # of a file, as stored: few requests to a remote one, in bounded memory
_EXACT = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # as floats they would round
# The formats that keep a log of their files, by the name that gives each away.
_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


@contextmanager
def naming_the_file(path: str) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except (OSError, TypeError, ValueError, pa.ArrowException) as error:
        raise ValueError(f"Cannot read {path}: {error}") from error


@dataclass(frozen=True)
class Segment:
    """Some row groups of one file, and which of their rows to read. It can be sent to a worker.

    Attributes
    ----------
    partition : dict
        The values that the names of the file's folders give to all its rows.
    positions : array or None
        The rows to read, sorted and counted from the first of these row groups. None is all.
    """

    filesystem: fs.FileSystem
    path: str
    partition: dict[str, pa.Scalar]
    row_groups: list[int]
    positions: np.ndarray | None = None

    def read(self, schema: pa.Schema, piece_rows: int | None = None) -> Iterator[pa.Table]:
        """Yield the rows in order, in pieces of about `piece_rows`."""
        piece_rows = piece_rows or max(_CELLS_PER_PIECE // len(schema), 1024)
        pending, start = schema.empty_table(), 0
        with naming_the_file(self.path), self.filesystem.open_input_file(self.path) as source:
            for batch in _batches(source, self.row_groups, schema.names, piece_rows):
                columns = [self._column(batch, field) for field in schema]
                table = pa.table(columns, names=schema.names).cast(schema)
                if self.positions is not None:
                    low, high = self.positions.searchsorted([start, start + len(batch)])
                    table = table.take(self.positions[low:high] - start)
                start += len(batch)
                pending = pa.concat_tables([pending, table])
                if len(pending) >= piece_rows:
                    yield pending
                    pending = schema.empty_table()
        if len(pending):
            yield pending

    def _column(self, batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        if batch.schema.get_field_index(field.name) < 0:
            return pa.repeat(self.partition[field.name], len(batch))
        column = batch.column(field.name)
        return pa.nulls(len(batch), field.type) if column.null_count == len(batch) else column


def _opened(source: pa.NativeFile, **options: object) -> pq.ParquetFile:
    """Open a file. Spark's old timestamps are read as microseconds, which reach the year 9999."""
    return pq.ParquetFile(source, coerce_int96_timestamp_unit="us", **options)


def _batches(
    source: pa.NativeFile, row_groups: list[int], names: list[str], n_rows: int
) -> Iterator[pa.RecordBatch]:
    """Yield batches of the row groups in few reads, since each may be a request to a server.

    `pre_buffer` fetches and keeps all that it is asked for, so it gets a few row groups at a time.
    One that is too large by itself is read through a buffer for each column.
    """
    file = _opened(source)
    footer, stored = file.metadata, set(names) & set(file.schema_arrow.names)
    leaves = [n for n in range(footer.num_columns) if footer.schema.column(n).path in stored]
    runs: list[list[int]] = []
    sizes: list[int] = []
    for number in row_groups:
        size = sum(footer.row_group(number).column(n).total_compressed_size for n in leaves)
        if not runs or sizes[-1] + size > _BYTES_AT_ONCE:
            runs.append([])
            sizes.append(0)
        runs[-1].append(number)
        sizes[-1] += size
    for run, size in zip(runs, sizes, strict=True):
        buffer_size = 0 if size <= _BYTES_AT_ONCE else _BYTES_AT_ONCE // len(leaves)
        file = _opened(source, metadata=footer, pre_buffer=not buffer_size, buffer_size=buffer_size)
        yield from file.iter_batches(n_rows, run, list(stored))


class ParquetFiles:
    """A Parquet file, or all files under a folder whose names begin with neither _ nor a dot.

    Making one reads only the files' footers.

    Attributes
    ----------
    path : str
        The file or folder as the user named it. `root` is the same on `filesystem`.
    paths : list of str
        The files, in the order of their rows.
    names : list of str
        `columns`, or else the columns that all files have, without an index that pandas stored.
    group_sizes : array
        The number of rows in each row group, through all files.
    fingerprint : str
        A hash of the footers, which changes when a file is added or rewritten.
    """

    root: str

    def __init__(self, path: FilePath, columns: Sequence[str] | None = None) -> None:
        self.path = os.fspath(path)
        if "://" in self.path:
            self.filesystem, self.root = fs.FileSystem.from_uri(self.path)
        elif os.path.exists(local := os.path.expanduser(self.path)):
            self.filesystem, self.root = fs.LocalFileSystem(), os.path.abspath(local)
        else:
            raise FileNotFoundError(f"There is no file or folder named {self.path!r}.")
        # With a schema given, no file is opened yet.
        found = dataset.dataset(self.root, pa.schema([]), "parquet", self.filesystem)
        self.paths: list[str] = sorted(found.files)
        if not self.paths:
            raise ValueError(f"There are no files in {self.path}.")
        root = self.root.replace(os.sep, "/")
        if self.paths != [root]:
            _refuse_logged_tables(self.filesystem, root)
        self._partitions = partition_values(self.paths, root)
        self._sizes: dict[str, list[int]] = {}
        footers, described = hashlib.sha256(), {}
        for each in self.paths:
            with naming_the_file(each), self.filesystem.open_input_file(each) as source:
                file = _opened(source)
            footer = file.metadata
            self._sizes[each] = [footer.row_group(n).num_rows for n in range(footer.num_row_groups)]
            footer.write_metadata_file(sink := pa.BufferOutputStream())
            footers.update(sink.getvalue())
            described[each] = _columns_of(file, self._partitions[each])
        self.fingerprint = footers.hexdigest()
        self.group_sizes = np.array([n for each in self._sizes.values() for n in each], np.int64)
        self.n_rows = int(self.group_sizes.sum())
        # The columns of a file without rows say nothing.
        with_rows = {each: described[each] for each in self.paths if sum(self._sizes[each])}
        self._columns = with_rows or described
        pandas_notes = next(iter(self._columns.values())).schema.pandas_metadata or {}
        index = pandas_notes.get("index_columns", [])
        self.names = columns or [name for name in shared_names(self._columns) if name not in index]

    @classmethod
    def from_pool(cls, source: FilePath | UnlabeledRows) -> Self:
        """Return the files that a path or an `UnlabeledRows` names."""
        pool = UnlabeledRows(source)
        if not pool.is_on_disk:
            raise TypeError(f"A path is needed, but got a {type(pool.rows).__name__}.")
        return cls(pool.rows, pool.columns_to_read)

    def names_for(self, schema: Schema | None) -> list[str]:
        """Return the columns that a fit reads: by name if it has names, and otherwise all."""
        if schema is None:
            return list(self.names)
        return list(schema.names) if schema.is_named else schema.without_skipped(self.names)

    def read_index(self) -> pd.Index:
        """Return the index that pandas stored in the files, or else the rows' positions."""
        with suppress(pa.ArrowException):  # the files do not agree on one
            stored = pq.read_table(
                self.paths,
                columns=[],
                filesystem=self.filesystem,
                partitioning=None,
                use_pandas_metadata=True,
            ).to_pandas()
            if len(stored) == self.n_rows:
                return stored.index
        return pd.RangeIndex(self.n_rows)

    def select(self, names: Sequence[str], like: pd.DataFrame | None = None) -> pa.Schema:
        """Return the named columns with their types, and refuse any that a file lacks.

        A folder's name has no type, so its column takes the type that it has in `like`.
        """
        schema = shared_schema(self._columns, names)
        if like is None:
            return schema
        return typed_like(schema, self._partitions.values(), like)

    def segments(
        self, positions: np.ndarray | None = None, max_rows: float = np.inf
    ) -> list[Segment]:
        """Return what to read for the rows at sorted `positions`, or for all.

        A segment is a run of row groups, which ends with its file or once it has `max_rows`.
        """
        segments, start = [], 0
        for path, sizes in self._sizes.items():
            groups, offsets, n_rows = [], [], 0
            for group, size in enumerate(sizes):
                if positions is not None:
                    low, high = positions.searchsorted([start, start + size])
                    offsets.append(positions[low:high] - start + n_rows)
                if size and (positions is None or high > low):
                    groups.append(group)
                    n_rows += size
                start += size
                if groups and (n_rows >= max_rows or group == len(sizes) - 1):
                    wanted = np.concatenate(offsets) if offsets else None
                    segments.append(
                        Segment(self.filesystem, path, self._partitions[path], groups, wanted)
                    )
                    groups, offsets, n_rows = [], [], 0
        return segments


def _columns_of(file: pq.ParquetFile, partition: dict[str, pa.Scalar]) -> FileColumns:
    """Return the columns of a file and of its folders' names, and which of them are empty."""
    footer, schema = file.metadata, file.schema_arrow
    for name, value in partition.items():
        if name not in schema.names:
            schema = schema.append(pa.field(name, value.type))

    def is_blank(position: int) -> bool:
        groups = map(footer.row_group, range(footer.num_row_groups))
        return all(
            getattr(group.column(position).statistics, "null_count", None) == group.num_rows
            for group in groups
        )

    blank = [file.schema.column(n).path for n in range(footer.num_columns) if is_blank(n)]
    return FileColumns(schema, frozenset(blank))


def _refuse_logged_tables(filesystem: fs.FileSystem, root: str) -> None:
    """Refuse a Delta, Hudi or Iceberg table, where a log says which of the files still count.

    `root` may be such a table, hold one, or be its folder of data or one of its partitions.
    """
    table = PurePosixPath(root)
    while "=" in table.name:
        table = table.parent
    selectors = [fs.FileSelector(root, recursive=True), fs.FileSelector(str(table))]
    if table.name == "data":
        selectors.append(fs.FileSelector(str(table.with_name("metadata")), allow_not_found=True))
    for entry in (each for selector in selectors for each in filesystem.get_file_info(selector)):
        for pattern, kind in _LOGS.items():
            if PurePosixPath(entry.path).match(pattern):
                raise ValueError(
                    f"{entry.path} is the log of {kind} table, whose folder keeps files that the "
                    "table has removed. Write its current rows to a new folder first. For Delta, "
                    "that is pyarrow.dataset.write_dataset(deltalake.DeltaTable(path)"
                    '.to_pyarrow_dataset(), folder, format="parquet").'
                )


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """Return the table as a frame, without slow Python objects for its decimals and dates."""
    for position, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type):
            table = table.set_column(position, field.name, table[position].cast(pa.float64()))
    frame = table.to_pandas(date_as_object=False, ignore_metadata=True)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type in _EXACT and column.null_count and frame[name].abs().max() >= 2**53:
            frame[name] = column.to_pandas(types_mapper=_EXACT.get)
    return frame
