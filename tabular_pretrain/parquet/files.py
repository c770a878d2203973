"""Reading a Parquet file or folder, a bounded piece at a time."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import dataset, fs

from .columns import partition_values, shared_schema

_CELLS_PER_PIECE = 2**21
_BUFFER_BYTES = 2**16  # for each column; without one, a whole row group is read at once


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except (OSError, TypeError, ValueError, pa.ArrowException) as error:
        raise ValueError(f"Cannot read {path}: {error}") from error


@dataclass(frozen=True)
class Part:
    """Some row groups of one file, and which of their rows to read. It can be sent to a worker."""

    filesystem: fs.FileSystem
    path: str
    partition: dict[str, pa.Scalar]
    row_groups: list[int]
    positions: np.ndarray | None = None  # sorted, counted from the first of these row groups

    def read(self, schema: pa.Schema, piece_rows: int | None = None) -> Iterator[pa.Table]:
        """Yield the rows in order, in pieces of about `piece_rows`."""
        piece_rows = piece_rows or max(_CELLS_PER_PIECE // len(schema), 1024)
        pending, start = schema.empty_table(), 0
        with blaming(self.path), self.filesystem.open_input_file(self.path) as source:
            file = pq.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            stored = [name for name in schema.names if name in file.schema_arrow.names]
            for batch in file.iter_batches(piece_rows, self.row_groups, stored):
                table = self._completed(pa.table(batch), schema)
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

    def _completed(self, table: pa.Table, schema: pa.Schema) -> pa.Table:
        for name, value in self.partition.items():
            if name not in table.column_names:
                table = table.append_column(name, pa.repeat(value, len(table)).dictionary_encode())
        return table.select(schema.names).cast(schema)


class ParquetFiles:
    """The footers of a file, or of all under a folder whose names begin with neither _ nor a dot.

    Attributes
    ----------
    schema : the columns that all files share
    index_columns : those of them that pandas wrote as its index
    group_sizes : the rows of each row group, through all files
    fingerprint : a hash of the footers
    """

    root: str

    def __init__(self, path: str | os.PathLike[str], columns: Sequence[str] | None = None) -> None:
        self.path = os.fspath(path)
        is_uri = "://" in self.path
        absolute = self.path if is_uri else os.path.abspath(os.path.expanduser(self.path))
        self.filesystem, self.root = (
            fs.FileSystem.from_uri(absolute) if is_uri else (fs.LocalFileSystem(), absolute)
        )
        # With a schema given, no file is opened yet.
        found = dataset.dataset(self.root, pa.schema([]), "parquet", self.filesystem)
        paths = sorted(found.files)
        if not paths:
            raise ValueError(f"There are no files in {self.path}.")
        self._partitions = partition_values(paths, self.root.replace(os.sep, "/"))
        self._sizes: dict[str, list[int]] = {}
        self.index_columns: list[str] = []
        self._footers = hashlib.sha256()
        self.schema = shared_schema({path: self._inspect(path) for path in paths}, columns)
        self.fingerprint = self.__dict__.pop("_footers").hexdigest()
        self.group_sizes = np.array([n for each in self._sizes.values() for n in each], np.int64)
        self.n_rows = int(self.group_sizes.sum())

    def _inspect(self, path: str) -> pa.Schema:
        with blaming(path), self.filesystem.open_input_file(path) as source:
            file = pq.ParquetFile(source)
            footer, schema = file.metadata, file.schema_arrow
        self._sizes[path] = [footer.row_group(n).num_rows for n in range(footer.num_row_groups)]
        footer.write_metadata_file(sink := pa.BufferOutputStream())
        self._footers.update(sink.getvalue())
        self.index_columns = (schema.pandas_metadata or {}).get("index_columns", [])
        for name, value in self._partitions[path].items():
            if name not in schema.names:
                schema = schema.append(pa.field(name, pa.dictionary(pa.int32(), value.type)))
        return schema

    def select(self, names: Sequence[str]) -> pa.Schema:
        if lacking := [name for name in names if name not in self.schema.names]:
            raise ValueError(
                f"{self.path} lacks the columns {lacking[:10]}. It has {self.schema.names[:10]}."
            )
        return pa.schema([self.schema.field(name) for name in dict.fromkeys(names)])

    def parts(self, positions: np.ndarray | None = None, max_rows: float = np.inf) -> list[Part]:
        """What to read for the rows at sorted `positions`, or for all.

        A part is a run of row groups, which ends with its file or once it has `max_rows`.
        """
        parts, start = [], 0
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
                    parts.append(
                        Part(self.filesystem, path, self._partitions[path], groups, wanted)
                    )
                    groups, offsets, n_rows = [], [], 0
        return parts


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Decimals and dates as numbers and times, not as slow Python objects."""
    for position, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type):
            table = table.set_column(position, field.name, table[position].cast(pa.float64()))
    return table.to_pandas(date_as_object=False, ignore_metadata=True)
