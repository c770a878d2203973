"""Reading a table of several targets, and naming the columns of X so that those can join it."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..support.types import Columns, TableLike
from .frames import as_frame, labeled_frame, renamed
from .labels import RowOrder, find_missing_labels
from .training_only import TrainingOnlyColumns
from .unlabeled import PoolLike, UnlabeledRows, has_rows


def read_targets(Y: TableLike, rows: RowOrder, names: list[Hashable] | None = None) -> pd.DataFrame:
    """Return Y with a default index, and with blank text as missing. `names` are those of a fit."""
    rows.check(Y, "Y")
    if (frame := labeled_frame(Y)) is None:
        # numpy would turn the numbers and the NaN of a mixed list into text.
        array = np.asanyarray(Y, object if isinstance(Y, list | tuple) else None)
        if array.ndim != 2 or (names is not None and array.shape[1] != len(names)):
            raise ValueError(
                f"Y must be a table with a column for each target, but has the shape {array.shape}."
            )
        frame = pd.DataFrame(array, columns=names)
    if len(frame) != rows.n_rows or not frame.shape[1]:
        raise ValueError(f"Y has the shape {frame.shape}, but X has {rows.n_rows} rows.")
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise ValueError(f"Y has more than one column named {repeated}. Rename them.")
    if lacking := [name for name in names or () if name not in frame]:
        raise ValueError(f"Y lacks the columns {lacking}, which it had in the fit.")
    columns = frame.reset_index(drop=True).infer_objects().items()
    return pd.DataFrame({name: each.where(~find_missing_labels(each)) for name, each in columns})


def with_column_names(
    X: TableLike, pool: PoolLike | None, training_only_features: Columns | None
) -> tuple[pd.DataFrame, PoolLike | None, list[str]]:
    """Return X as a frame, a pool that matches it by name, and the training-only columns' names.

    An array's columns are named by their positions.
    """
    frame = labeled_frame(X)
    has_names = frame is not None
    if frame is None:
        frame = as_frame(X, "X")[0]
        frame = renamed(frame, range(frame.shape[1]))
    # The pool is matched by position if either table lacks names. `unnamed` then holds its rows.
    labels, unnamed = list(frame), None
    if has_rows(pool) and not (given := UnlabeledRows(pool)).is_on_disk:
        rows, is_named = as_frame(given.rows, "X_unlabeled")
        unnamed = None if is_named and has_names else rows
    if unnamed is not None and not has_names and unnamed.shape[1] > len(labels):
        labels = list(range(unnamed.shape[1]))  # the further ones may be training-only
    if unnamed is not None and unnamed.shape[1] == len(labels):
        pool = renamed(unnamed, labels)
    apart = TrainingOnlyColumns.find(training_only_features, frame, pool)
    names = apart.names if apart else []
    if set(labels) - set(frame) - {label for label in labels if str(label) in names}:
        raise ValueError(f"X_unlabeled has {len(labels)} features, but X has {frame.shape[1]}.")
    return frame, pool, names
