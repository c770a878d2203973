"""The encoded rows of a pool on disk, which pretraining reads one window at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .front_end import FrontEnd
from .parquet.files import Segment, naming_the_file, to_pandas
from .source import ParquetSource

WINDOW_CELLS = 2**26  # 256 MB as float32


@dataclass(frozen=True)
class SegmentEncoder:
    """Yields the encoded rows of a segment of the files. It can be sent to a worker."""

    columns: pa.Schema
    front_end: FrontEnd

    def __call__(self, segment: Segment) -> Iterator[np.ndarray]:
        names = self.front_end.schema.names
        for piece in segment.read(self.columns):
            with naming_the_file(segment.path):
                values = self.front_end.encode(to_pandas(piece.rename_columns(names))).values
            yield values


@dataclass(frozen=True)
class ParquetStream:
    """The `Stream` of a pool on disk. Each window is another random sample of its rows.

    Attributes
    ----------
    n_leading : int
        How many rows the net has in memory, and trains on before the first window.
    """

    pool: ParquetSource
    encode: SegmentEncoder
    n_leading: int

    @property
    def n_slots(self) -> int:
        return len(self.encode.front_end.layout.names)

    @property
    def fingerprint(self) -> str:
        """Return a text that changes whenever the files do."""
        return self.pool.files.fingerprint

    @property
    def span(self) -> int:
        """Return the number of rows in a full window."""
        return min(WINDOW_CELLS // self.n_slots, len(self.pool))

    def segments_of(self, number: int, n_rows: int, max_rows: float = np.inf) -> list[Segment]:
        """Return what to read for a window. Two rows are the fewest that make a batch."""
        return self.pool.files.segments(self.pool.draw(max(n_rows, 2), seed=1 + number), max_rows)

    def window(self, number: int, n_rows: int) -> np.ndarray:
        """Return the encoded rows of a window, of shape (n_rows, n_slots) or a little shorter."""
        values, start = np.empty((max(n_rows, 2), self.n_slots), np.float32), 0
        for segment in self.segments_of(number, n_rows):
            for piece in self.encode(segment):
                values[start : start + len(piece)] = piece
                start += len(piece)
        return values[:start]
