"""From Parquet rows to Parquet features."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm.auto import tqdm

from ..pretrain.encoder import FittedEncoder
from ..support.files import replacing
from ..support.types import FilePath
from ..support.warning import warn_the_caller
from ..tables.frames import made_unique, renamed
from ..tables.parquet.files import ParquetFiles, Part, as_frame, blaming
from ..tables.parquet.pool import columns_for

_CELLS_PER_ROW_GROUP = 2**24  # 64 MB of features


class PartEmbedder:
    """From a part of the files to tables of its key columns and a transformer's features."""

    def __init__(
        self,
        encoder: FittedEncoder,
        estimator_name: str,
        files: ParquetFiles,
        keep: str | Sequence[str] | None,
    ) -> None:
        features = encoder.feature_names()
        keys = files.select(
            [keep] if isinstance(keep, str) else list(keep if keep is not None else ())
        )
        self.encoder, self.estimator_name, self.keys = encoder, estimator_name, keys.names
        unneeded = set(encoder.front_end.unused_columns if encoder.schema.is_named else ())
        self.inputs = [name for name in columns_for(encoder.schema, files) if name not in unneeded]
        self.columns = files.select([*self.inputs, *self.keys])
        if clashes := [name for name in self.keys if name in features]:
            warn_the_caller(
                f"The kept columns {clashes} share their names with features, which are written "
                f"as {clashes[0] + '.1'!r} and so on."
            )
        names = made_unique([*self.keys, *features])[len(keys) :]
        self.schema = pa.schema([*keys, *(pa.field(name, pa.float32(), False) for name in names)])
        self.piece_rows = max(_CELLS_PER_ROW_GROUP // (len(self.schema) + len(self.inputs)), 1024)

    def writer(self, file: BinaryIO | Path) -> pq.ParquetWriter:
        """Features neither repeat nor compress, and trying would take longer than making them."""
        compression = dict.fromkeys(self.keys, "snappy") or "none"
        options = {"use_dictionary": self.keys, "write_statistics": self.keys}
        return pq.ParquetWriter(file, self.schema, compression=compression, **options)

    def _frame(self, piece: pa.Table) -> pd.DataFrame:
        frame = as_frame(piece.select(self.inputs))
        return frame if self.encoder.schema.is_named else renamed(frame, range(frame.shape[1]))

    def __call__(self, part: Part) -> Iterator[pa.Table]:
        for piece in part.read(self.columns, self.piece_rows):
            with blaming(part.path):
                features = _by_column(
                    self.encoder.transform(self._frame(piece), self.estimator_name)
                )
            yield pa.table([*piece.select(self.keys).columns, *features], self.schema)


def _by_column(rows: np.ndarray) -> np.ndarray:
    """Transposed in strips that fit the cache."""
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for start in range(0, len(rows), 128):
        columns[:, start : start + 128] = rows[start : start + 128].T
    return columns


def checked_destination(destination: FilePath, files: ParquetFiles) -> Path:
    if "://" in os.fspath(destination):
        raise ValueError(f"The destination {destination} must be a path on a mounted disk.")
    target = Path(destination).expanduser().resolve()
    if any(target.is_relative_to(Path(each).resolve()) for each in (files.root, *files.paths)):
        raise ValueError(f"The destination {destination} must lie outside the source {files.path}.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {destination}: its folder does not exist.")
    return target


def write_features(
    encoder: FittedEncoder,
    estimator_name: str,
    files: ParquetFiles,
    destination: FilePath,
    keep: str | Sequence[str],
    verbose: bool,
) -> None:
    target = checked_destination(destination, files)
    if target.is_dir() or os.fspath(destination).endswith(("/", os.sep)):
        raise IsADirectoryError(f"The destination {destination} is a folder. Name a file.")
    embed = PartEmbedder(encoder, estimator_name, files, keep)
    with (
        replacing(target) as file,
        embed.writer(file) as writer,
        tqdm(total=files.n_rows, desc="embedding", unit="row", disable=not verbose) as bar,
    ):
        for part in files.parts():
            for table in embed(part):
                writer.write_table(table)
                bar.update(len(table))
