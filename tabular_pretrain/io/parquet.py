"""Writing a transformer's features for the rows of Parquet files to another such file."""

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
from ..tables.parquet.files import ParquetFiles, Segment, naming_the_file, to_pandas

_CELLS_PER_ROW_GROUP = 2**24  # 64 MB of features
_ROWS_PER_STRIP = 128  # this many rows of features fit the processor's cache


class SegmentEmbedder:
    """Yields the columns to keep and a transformer's features for a segment of the files."""

    def __init__(
        self,
        encoder: FittedEncoder,
        estimator_name: str,
        files: ParquetFiles,
        keep: str | Sequence[str] | None,
    ) -> None:
        features = encoder.feature_names()
        keep = [keep] if isinstance(keep, str) else keep
        keys = files.select([] if keep is None else list(keep))
        self.encoder, self.estimator_name, self.keys = encoder, estimator_name, keys.names
        unneeded = set(encoder.front_end.unused_columns if encoder.schema.is_named else ())
        self.inputs = [name for name in files.names_for(encoder.schema) if name not in unneeded]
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
        """Return a writer that compresses only the kept columns, since features do not shrink."""
        compression = dict.fromkeys(self.keys, "snappy") or "none"
        options = {"use_dictionary": self.keys, "write_statistics": self.keys}
        return pq.ParquetWriter(file, self.schema, compression=compression, **options)

    def _frame(self, piece: pa.Table) -> pd.DataFrame:
        frame = to_pandas(piece.select(self.inputs))
        return frame if self.encoder.schema.is_named else renamed(frame, range(frame.shape[1]))

    def __call__(self, segment: Segment) -> Iterator[pa.Table]:
        for piece in segment.read(self.columns, self.piece_rows):
            with naming_the_file(segment.path):
                features = self.encoder.transform(self._frame(piece), self.estimator_name)
            yield pa.table([*piece.select(self.keys).columns, *_by_column(features)], self.schema)


def _by_column(rows: np.ndarray) -> np.ndarray:
    """Return the transpose as a contiguous array. Copying it in strips is quicker than at once."""
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for start in range(0, len(rows), _ROWS_PER_STRIP):
        strip = slice(start, start + _ROWS_PER_STRIP)
        columns[:, strip] = rows[strip].T
    return columns


def checked_destination(destination: FilePath, files: ParquetFiles) -> Path:
    """Return the destination as a local path, and refuse one that would alter the source."""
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
    """Write the columns `keep` and the features of every row. The file appears only when whole."""
    target = checked_destination(destination, files)
    if target.is_dir() or os.fspath(destination).endswith(("/", os.sep)):
        raise IsADirectoryError(f"The destination {destination} is a folder. Name a file.")
    embed = SegmentEmbedder(encoder, estimator_name, files, keep)
    with (
        replacing(target) as file,
        embed.writer(file) as writer,
        tqdm(total=files.n_rows, desc="embedding", unit="row", disable=not verbose) as bar,
    ):
        for segment in files.segments():
            for table in embed(segment):
                writer.write_table(table)
                bar.update(len(table))
