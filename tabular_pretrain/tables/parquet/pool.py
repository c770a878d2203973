"""A pool on disk: a sample that stands for it, and windows of its rows to train on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ...support.types import TableLike
from .. import frames
from ..frames import Schema
from ..front_end import FrontEnd
from .files import ParquetFiles, Part, as_frame, blaming
from .sampling import draw_rows

MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS = 2**18, 2**24  # the rows of a default fit; 128 MB as float64
WINDOW_CELLS = 2**26  # 256 MB as float32
# Scanning more rows than are drawn mixes more row groups, but each must be decoded.
_CELLS_TO_SCAN, _SCANNED_FOR_EACH_ROW = 2**28, 4


def columns_for(schema: Schema | None, files: ParquetFiles) -> list[str]:
    """By name where the fit had names; otherwise all, in the files' order."""
    return list(schema.names if schema and schema.is_named else files.names)


class ParquetPool:
    def __init__(self, files: ParquetFiles, schema: Schema | None, X: TableLike | None) -> None:
        if not files.n_rows:
            raise ValueError(f"There are no rows in {files.path}.")
        like = None if X is None else frames.as_frame(X, "X")[0]
        self.files, self.columns = files, files.select(columns_for(schema, files), like)

    def draw(self, n_rows: int, seed: int) -> np.ndarray:
        n_to_scan = max(_CELLS_TO_SCAN // len(self.columns), _SCANNED_FOR_EACH_ROW * n_rows)
        return draw_rows(self.files.group_sizes, n_rows, n_to_scan, seed)

    def sample(self, X: TableLike | None = None) -> pd.DataFrame:
        """Indexed by row number. It is the whole pool, if that is small.

        Parquet forgets that numbers were categories, so those of `X` are made so again.
        """
        positions = self.draw(min(MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS // len(self.columns)), seed=0)
        pieces = [
            piece for part in self.files.parts(positions) for piece in part.read(self.columns)
        ]
        sample = as_frame(pa.concat_tables(pieces)).set_index(positions)
        for name in X.select_dtypes("category") if isinstance(X, pd.DataFrame) else ():
            sample[str(name)] = sample[str(name)].astype("category")
        return sample


@dataclass(frozen=True)
class PartEncoder:
    """From a part of the files to compact rows."""

    columns: pa.Schema
    front_end: FrontEnd

    def __call__(self, part: Part) -> Iterator[np.ndarray]:
        names = self.front_end.schema.names
        for piece in part.read(self.columns):
            with blaming(part.path):
                rows = self.front_end.encode(as_frame(piece.rename_columns(names))).values
            yield rows


@dataclass(frozen=True)
class ParquetStream:
    """A `nets.stream.Stream`."""

    pool: ParquetPool
    encode: PartEncoder
    n_leading: int

    @property
    def n_slots(self) -> int:
        return len(self.encode.front_end.layout.names)

    @property
    def fingerprint(self) -> str:
        return self.pool.files.fingerprint

    @property
    def span(self) -> int:
        return min(WINDOW_CELLS // self.n_slots, self.pool.files.n_rows)

    def parts_of(self, number: int, n_rows: int, max_rows: float = np.inf) -> list[Part]:
        """What to read for a window. Two rows are the fewest that make a batch."""
        return self.pool.files.parts(self.pool.draw(max(n_rows, 2), seed=1 + number), max_rows)

    def window(self, number: int, n_rows: int) -> np.ndarray:
        rows, start = np.empty((max(n_rows, 2), self.n_slots), np.float32), 0
        for part in self.parts_of(number, n_rows):
            for piece in self.encode(part):
                rows[start : start + len(piece)] = piece
                start += len(piece)
        return rows[:start]
