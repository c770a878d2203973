"""The arguments of `fit`, checked and sorted into labelled rows and a pool."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..model_selection import UnlabeledRows
from ..parquet.pool import ParquetPool, ParquetStream, PartEncoder
from ..preprocessing.frames import Schema
from ..preprocessing.front_end import FrontEnd
from ..preprocessing.labels import as_labels, find_gaps, without_gaps
from ..preprocessing.pools import align_pool, stack


@dataclass(frozen=True)
class FitInput:
    schema: Schema
    X: pd.DataFrame  # the rows that have a label; all of them, if there is no y
    y: pd.Series | None
    pool: pd.DataFrame  # the rows of X without a label, then X_unlabeled or a sample of it
    is_labeled: np.ndarray  # for each row of X as given
    groups: np.ndarray | None = None  # for each row of `X`; cross-fitting keeps them together
    on_disk: ParquetPool | None = None  # if `pool` has only a sample of it
    n_rows_on_disk: int = 0  # beside that sample

    @classmethod
    def read(
        cls, X: Any, y: Any, X_unlabeled: Any, owner: str, schema: Schema | None = None
    ) -> Self:
        if isinstance(X, UnlabeledRows):
            if y is not None or X_unlabeled is not None:
                raise TypeError("X must be a table of labelled rows. A pool goes in X_unlabeled.")
            X, on_disk = _sample_and_source(X, None, None)
            sample = X
        else:
            schema = schema or Schema.of(X)
            X_unlabeled, on_disk = _sample_and_source(X_unlabeled, X, schema)
            sample = X_unlabeled
        given = cls._of_tables(X, y, X_unlabeled, owner, schema or Schema.of(X))
        if on_disk is None or on_disk.files.n_rows == len(sample):
            return given
        return replace(given, on_disk=on_disk, n_rows_on_disk=on_disk.files.n_rows - len(sample))

    def stream(self, front_end: FrontEnd, rows: np.ndarray) -> ParquetStream | None:
        """What to train on after a pass over `rows`."""
        if self.on_disk is None:
            return None
        encode = PartEncoder(self.on_disk.columns, self.schema.names, front_end.transformer)
        return ParquetStream(self.on_disk, encode, n_slots=rows.shape[1], n_leading=len(rows))

    @classmethod
    def _of_tables(cls, X: Any, y: Any, X_unlabeled: Any, owner: str, schema: Schema) -> Self:
        frame = schema.align(X, "X", owner)
        pool = align_pool(X_unlabeled, frame, schema, owner)
        if len(frame) + len(pool) < 2:
            raise ValueError(f"{owner} needs at least 2 rows, but got 1 sample and no pool.")
        shape: tuple[int, ...] = getattr(y, "shape", ())
        if len(shape) == 2 and shape[1] > 1:
            if shape[0] != len(frame):
                raise ValueError(
                    f"y has the shape {shape}, like a table. Pass a pool as X_unlabeled=pool."
                )
            y = None  # several targets, which only a method without labels can take
        if y is None:
            return cls(schema, frame, None, pool, np.ones(len(frame), bool))

        labels = as_labels(y, len(frame))
        gaps = find_gaps(labels)
        if gaps.any():
            frame, pool = frame[~gaps], stack([frame[gaps], pool])
        return cls(schema, frame, without_gaps(labels, gaps), pool, ~gaps)


def _sample_and_source(pool: Any, X: Any, schema: Schema | None) -> tuple[Any, ParquetPool | None]:
    if not isinstance(pool, UnlabeledRows):
        return pool, None
    if not pool._is_on_disk:
        return pool.rows, None
    on_disk = ParquetPool(pool._files(), schema)
    return on_disk.sample(X), on_disk
