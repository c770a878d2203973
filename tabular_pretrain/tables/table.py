"""The tables that a fit is given, checked and sorted into labelled rows and a pool."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..support.slicing import evenly_spaced, sample_rows
from ..support.types import Columns, TableLike, Vector
from .frames import ColumnMismatchError, Schema, as_frame, stack
from .hashing import cell_hashes
from .labels import RowOrder, as_labels, drop_missing_labels, find_missing_labels, read_groups
from .parquet.files import ParquetFiles
from .pool_checks import REMEDIES, compare_forms
from .source import ParquetSource
from .training_only import TrainingOnlyColumns, TrainingOnlyRows
from .unlabeled import PoolLike, UnlabeledRows

# A pool with this many times the rows of X is used without them. Every fold of a search then
# pretrains on the same rows, and `memory` can share the result.
POOL_ALONE_RATIO = 3
# A pool on disk is sampled down to the rows that a default fit uses, and to 128 MB as float64.
MAX_SAMPLE_ROWS = 2**18
MAX_SAMPLE_CELLS = 2**24
_FEWEST_ROWS_TO_MATCH = 5  # in fewer, a column may equal the labels by chance
_N_ROWS_TO_PROBE = 20  # of the pool, which quickly rule out that a column is empty there


@dataclass(frozen=True)
class Table:
    """The rows of one fit. Every frame has the columns of `schema`.

    Attributes
    ----------
    estimator_name : str
        The class that the user called, for messages.
    X : DataFrame
        The rows that have a label, or all rows if there is no y.
    y : Series or None
        Their labels, as they were passed.
    pool : DataFrame
        The rows whose label is missing, and then `X_unlabeled` or a sample of it.
    is_labeled : bool array
        For each row of X as it was passed, whether it has a label.
    groups : array or None
        A number for each row of `X`. The rows of a group are held out together, and count once.
    X_val : DataFrame or None
        Labelled rows that are only ever held out.
    on_disk : ParquetSource or None
        The files of which `pool` is a sample.
    n_unread_rows : int
        How many unlabelled rows there are besides those in `pool`.
    training_only : TrainingOnlyRows or None
        What is known of the training-only columns, which the other frames lack.
    """

    estimator_name: str
    schema: Schema
    X: pd.DataFrame
    y: pd.Series | None
    pool: pd.DataFrame
    is_labeled: np.ndarray
    groups: np.ndarray | None = None
    X_val: pd.DataFrame | None = None
    on_disk: ParquetSource | None = None
    n_unread_rows: int = 0
    training_only: TrainingOnlyRows | None = None

    @property
    def is_only_a_pool(self) -> bool:
        """Return whether the unlabelled rows were passed as X, as in `fit(pool)`."""
        return self.y is None and not len(self.pool)

    @property
    def training_only_frames(self) -> list[pd.DataFrame]:
        """Return what else a fit depends on if it has training-only columns, for a digest."""
        return [self.training_only.rows, self.training_only.cells] if self.training_only else []

    def sampled(self, n_rows: int) -> Self:
        """Return the table with a random sample of at most `n_rows` unlabelled rows."""
        frame = self.X if self.is_only_a_pool else self.pool
        if len(frame) <= n_rows:
            return self
        table = replace(self, n_unread_rows=self.n_unread_rows + len(frame) - n_rows)
        if self.is_only_a_pool:
            return table.with_rows(sample_rows(np.arange(len(frame)), n_rows))
        return replace(table, pool=sample_rows(frame, n_rows))

    def with_rows(self, rows: np.ndarray) -> Self:
        """Return the table with only these rows of `X`, given as positions or as a mask."""
        y = None if self.y is None else self.y.iloc[rows]
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, X=self.X.iloc[rows], y=y, groups=groups)

    def with_pool(self, pool: pd.DataFrame) -> Self:
        """Return the table with these unlabelled rows, and no others in memory or on disk."""
        return replace(self, pool=pool, on_disk=None, n_unread_rows=0)


def read_table(
    X: PoolLike,
    y: Vector | None,
    X_unlabeled: PoolLike | None,
    estimator_name: str,
    schema: Schema | None = None,
    groups: Vector | None = None,
    training_only_features: Columns | None = None,
) -> Table:
    """Check the arguments of `fit`, and move the rows without a label to the pool.

    `schema` holds the columns of an encoder that is already fitted. A pool on disk is sampled.
    """
    if isinstance(X, UnlabeledRows) and (y is not None or X_unlabeled is not None):
        raise TypeError("X must be a table of labelled rows. A pool goes in X_unlabeled.")
    if apart := TrainingOnlyColumns.find(training_only_features, X, X_unlabeled):
        schema = apart.schema(schema)
    if isinstance(X, UnlabeledRows):
        sample, on_disk = _open_pool(X, None, schema)
        table = _split(sample, None, None, estimator_name, schema or Schema.of(sample))
    else:
        schema = schema or Schema.of(X)
        sample, on_disk = _open_pool(X_unlabeled, X, schema)
        table = _split(X, y, sample, estimator_name, schema)
    numbers = None
    if groups is not None:
        numbers = read_groups(groups, RowOrder(X, len(table.is_labeled)))
        table = replace(table, groups=numbers[table.is_labeled])
    if apart:
        read = None if on_disk is None else sample.index.to_numpy()
        known = _training_only_rows(apart, table, X, X_unlabeled, read, numbers)
        table = replace(table, training_only=known)
    if on_disk is None or len(on_disk) == len(sample):
        return table
    return replace(table, on_disk=on_disk, n_unread_rows=len(on_disk) - len(sample))


def _training_only_rows(
    columns: TrainingOnlyColumns,
    table: Table,
    X: PoolLike,
    X_unlabeled: PoolLike | None,
    read: np.ndarray | None,
    groups: np.ndarray | None,
) -> TrainingOnlyRows:
    """Return the rows of the pool from which the training-only columns may be learned.

    `read` has the positions that were read of a pool on disk, and `groups` covers all of X.
    """
    if table.is_only_a_pool:
        cells = columns.cells(X, np.arange(len(table.X)) if read is None else read)
        return TrainingOnlyRows.of(columns, table.X, [cells])
    from_X = np.flatnonzero(~table.is_labeled)
    from_pool = np.arange(len(table.pool) - len(from_X)) if read is None else read
    parts = [columns.cells(X, from_X), columns.cells(X_unlabeled, from_pool)]
    known = TrainingOnlyRows.of(columns, table.pool, parts)
    known = known.apart_from(table.X, table.groups, len(from_X))
    if groups is None:
        return known
    in_labeled_groups = np.flatnonzero(np.isin(groups[from_X], groups[table.is_labeled]))
    return known.apart_from(table.pool.iloc[in_labeled_groups])


def is_used_alone(X: Sized, pool: Sized) -> bool:
    """Return whether the pool is large enough to be pretrained on without the rows of X."""
    return len(pool) >= POOL_ALONE_RATIO * len(X)


def _open_pool(
    pool: PoolLike | None, X: TableLike, schema: Schema | None
) -> tuple[pd.DataFrame, ParquetSource | None]:
    """Return the rows of a pool in memory, or a sample of one on disk and its files."""
    if not isinstance(pool, UnlabeledRows):
        return pool, None
    if not pool.is_on_disk:
        return pool.rows, None
    files, like = ParquetFiles.from_pool(pool), None if X is None else as_frame(X, "X")[0]
    source = ParquetSource(files, files.select(files.names_for(schema), like))
    n_rows = min(MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS // len(source.columns))
    sample = source.take(source.draw(n_rows, seed=0))
    # Parquet forgets that numbers were categories, so those of X are made so again.
    for name in X.select_dtypes("category") if isinstance(X, pd.DataFrame) else ():
        if str(name) in sample:
            sample[str(name)] = sample[str(name)].astype("category")
    return sample, source


def _split(
    X: TableLike, y: Vector, X_unlabeled: TableLike | None, estimator_name: str, schema: Schema
) -> Table:
    """Sort tables that are in memory into labelled rows and a pool."""
    frame = schema.align(X, "X", estimator_name)
    pool = _align_pool(X_unlabeled, frame, schema, estimator_name)
    if len(frame) + len(pool) < 2:
        raise ValueError(f"{estimator_name} needs at least 2 rows, but got 1 sample and no pool.")
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        if shape[0] != len(frame):
            raise ValueError(
                f"y has the shape {shape}, like a table. Pass a pool as X_unlabeled=pool."
            )
        y = None  # these are several targets, which only a method without labels can take
    if y is None:
        return Table(estimator_name, schema, frame, None, pool, np.ones(len(frame), bool))

    labels = as_labels(y, RowOrder(X, len(frame)))
    is_missing = find_missing_labels(labels)
    if is_missing.any():
        frame, pool = frame[~is_missing], stack([frame[is_missing], pool])
    refuse_label_column(frame, labels[~is_missing], pool)
    labels = drop_missing_labels(labels, is_missing)
    return Table(estimator_name, schema, frame, labels, pool, ~is_missing)


def _align_pool(
    pool: TableLike | None, X: pd.DataFrame, schema: Schema, estimator_name: str
) -> pd.DataFrame:
    """Return the pool with the columns of X, and refuse one that is plainly in another form."""
    if pool is None or (isinstance(pool, Sized) and not sparse.issparse(pool) and not len(pool)):
        return X.iloc[:0]
    try:
        frame = schema.align(pool, "X_unlabeled", estimator_name)
    except ColumnMismatchError as error:
        remedy = "Give both tables the same columns, and leave the label out of them."
        raise ValueError(f"{error} {remedy}{REMEDIES}") from None
    compare_forms(X, frame)
    return frame


def refuse_label_column(X: pd.DataFrame, labels: pd.Series, pool: pd.DataFrame) -> None:
    """Refuse a column that gives away the labels of X, and is empty in the pool.

    That happens when labels are typed into a CSV file, and the column is not dropped afterwards.
    """
    if min(len(X), len(pool)) < _FEWEST_ROWS_TO_MATCH:
        return
    probe = evenly_spaced(pool, _N_ROWS_TO_PROBE).astype(object)
    for name in probe.columns[(probe.where(probe.notna(), "") == "").all()]:
        if _repeats_labels(X[name], labels) and find_missing_labels(pool[name]).mean() > 0.5:
            raise ValueError(
                f"Column {name!r} of X holds the labels themselves, and is empty in the unlabelled "
                "rows. The scores would be perfect and the predictions useless. Pass "
                f"X.drop(columns={name!r})."
            )


def _repeats_labels(column: pd.Series, labels: pd.Series) -> bool:
    """Return whether a column equals the labels, or holds the same classes under other names."""
    ours, theirs = cell_hashes(column), cell_hashes(labels)
    codes, classes = pd.factorize(theirs)
    are_classes = 1 < len(classes) <= len(labels) / _FEWEST_ROWS_TO_MATCH
    return np.array_equal(ours, theirs) or (
        are_classes and np.array_equal(pd.factorize(ours)[0], codes)
    )
