"""The arguments of `fit`, checked and sorted into labelled rows and a pool."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..support.types import TableLike, Vector
from .frames import Schema, stack
from .labels import RowOrder, as_labels, drop_missing_labels, find_missing_labels
from .parquet.files import ParquetFiles
from .parquet.pool import ParquetPool
from .pool import Pool, drawn
from .pool_frames import align_pool, warn_of_label_column
from .unlabeled import PoolLike, UnlabeledRows


@dataclass(frozen=True)
class Table:
    estimator_name: str  # the name of the estimator that the user called
    schema: Schema
    X: pd.DataFrame  # the rows that have a label; all of them, if there is no y
    y: pd.Series | None
    pool: Pool
    is_labeled: np.ndarray  # for each row of X as given

    @classmethod
    def read(
        cls,
        X: PoolLike,
        y: Vector,
        X_unlabeled: PoolLike | None,
        estimator_name: str,
        schema: Schema | None = None,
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
        given = cls._of_tables(X, y, X_unlabeled, estimator_name, schema or Schema.of(X))
        if on_disk is None or on_disk.files.n_rows == len(sample):
            return given
        n_beside = on_disk.files.n_rows - len(sample)
        return replace(given, pool=Pool(given.pool.frame, on_disk, n_beside))

    def with_at_most(self, n_rows: int) -> Self:
        """Unlabelled rows. The others are never parsed or copied."""
        is_x_the_pool = self.y is None and not len(self.pool)
        frame = self.X if is_x_the_pool else self.pool.frame
        if len(frame) <= n_rows:
            return self
        pool = replace(self.pool, n_rows_on_disk=self.pool.n_rows_on_disk + len(frame) - n_rows)
        if is_x_the_pool:
            return replace(self, X=drawn(frame, n_rows), pool=pool)
        return replace(self, pool=replace(pool, frame=drawn(frame, n_rows)))

    @classmethod
    def _of_tables(
        cls,
        X: TableLike,
        y: Vector,
        X_unlabeled: PoolLike | None,
        estimator_name: str,
        schema: Schema,
    ) -> Self:
        frame = schema.align(X, "X", estimator_name)
        pool = align_pool(X_unlabeled, frame, schema, estimator_name)
        if len(frame) + len(pool) < 2:
            raise ValueError(
                f"{estimator_name} needs at least 2 rows, but got 1 sample and no pool."
            )
        shape: tuple[int, ...] = getattr(y, "shape", ())
        if len(shape) == 2 and shape[1] > 1:
            if shape[0] != len(frame):
                raise ValueError(
                    f"y has the shape {shape}, like a table. Pass a pool as X_unlabeled=pool."
                )
            y = None  # several targets, which only a method without labels can take
        if y is None:
            return cls(estimator_name, schema, frame, None, Pool(pool), np.ones(len(frame), bool))

        labels = as_labels(y, RowOrder(X, len(frame)))
        gaps = find_missing_labels(labels)
        if gaps.any():
            frame, pool = frame[~gaps], stack([frame[gaps], pool])
        warn_of_label_column(frame, labels[~gaps], pool)
        return cls(
            estimator_name, schema, frame, drop_missing_labels(labels, gaps), Pool(pool), ~gaps
        )


def _sample_and_source(
    pool: PoolLike | None, X: TableLike, schema: Schema | None
) -> tuple[pd.DataFrame, ParquetPool | None]:
    if not isinstance(pool, UnlabeledRows):
        return pool, None
    if not pool.is_on_disk:
        return pool.rows, None
    on_disk = ParquetPool(ParquetFiles.of(pool), schema, X)
    return on_disk.sample(X), on_disk
