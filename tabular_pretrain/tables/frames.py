"""Whatever table the user passes, as a pandas frame with the columns of the fit."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from ..support.limits import MAX_COLUMNS, check_limit
from ..support.parts import Key, Part
from ..support.types import TableLike
from .cells.distinct import without_surrogates

_MANY_ROWS = 100_000  # too many to copy, as pandas 2 does to select columns
_CELLS_PER_CHECK = 10_000  # joined into one string, which must stay small


def _has_records(table: TableLike) -> bool:
    return (
        isinstance(table, list | tuple)
        and bool(table)
        and all(isinstance(row, Mapping) for row in table)
    )


def labeled_frame(table: TableLike) -> pd.DataFrame | None:
    """The table with its own column labels and index; None if it has none, as an array."""
    if isinstance(table, pd.DataFrame):
        return table
    if hasattr(table, "columns") and hasattr(table, "to_pandas"):  # polars
        return table.to_pandas()
    # As objects, or a gap in one record would turn the integers of the others into floats.
    if isinstance(table, Mapping) and not sparse.issparse(table):
        if all(map(pd.api.types.is_list_like, table.values())):
            return pd.DataFrame(dict(table), dtype=object)
        cells = np.fromiter(table.values(), object, len(table))
        return pd.DataFrame(cells[None], columns=list(table), dtype=object)
    return pd.DataFrame(map(dict, table), dtype=object) if _has_records(table) else None  # type: ignore[arg-type]


def as_frame(table: TableLike, name: str) -> tuple[pd.DataFrame, bool]:
    """Return the table with text for column names, and whether it came with names."""
    if isinstance(table, str | os.PathLike):
        raise TypeError(
            f"{name} must be a table, but is the path {os.fspath(table)!r}. A pool may be "
            "UnlabeledRows(path) of Parquet files, and transform_parquet embeds them."
        )
    if (frame := labeled_frame(table)) is None:
        # numpy would turn the numbers of a mixed list into text.
        dtype = object if isinstance(table, list | tuple) else None
        array = table if sparse.issparse(table) else np.asarray(table, dtype)
        if (n_axes := len(getattr(array, "shape", ()))) < 2:  # scikit-learn would print the record
            raise ValueError(
                f"Expected 2D array, got {n_axes}D {type(table).__name__} for {name}. Reshape your "
                "data: one row is a dict, or frame.iloc[[position]]; one column is frame[[name]]."
            )
        array = check_array(array, dtype=dtype, ensure_all_finite=False, input_name=name)
        names = [f"x{position}" for position in range(array.shape[1])]
        return _encodable(pd.DataFrame(array, columns=names, copy=False)), False
    if frame.empty:
        raise ValueError(f"{name} is empty: its shape is {frame.shape}.")
    return _encodable(renamed(frame, [str(label) for label in frame.columns])), True


def _encodable(view: pd.DataFrame) -> pd.DataFrame:
    """With new columns for those that hold a lone surrogate. `Cells` sees to a single record."""
    for position, dtype in enumerate(view.dtypes if len(view) > 1 else ()):
        is_python_text = dtype.kind == "O" and getattr(dtype, "storage", "python") == "python"
        if is_python_text and _has_a_surrogate(column := view.iloc[:, position]):
            mended = column.astype(object).map(without_surrogates)
            view.isetitem(position, mended.astype(dtype.name).array)
    return view


def _has_a_surrogate(column: pd.Series) -> bool:
    cells = np.asarray(getattr(column.dtype, "categories", column), object)
    try:
        for start in range(0, len(cells), _CELLS_PER_CHECK):
            block = cells[start : start + _CELLS_PER_CHECK].tolist()
            "".join([cell for cell in block if isinstance(cell, str)]).encode()
    except UnicodeEncodeError:
        return True
    return False


def joined(parts: list[pd.Series]) -> pd.Series:
    """One column of several tables, in which a clash of dtypes changes no value."""
    name, parts = parts[0].name, [part for part in parts if len(part)]
    if len(parts) == 1:
        return parts[0]
    dtypes = {part.dtype for part in parts}
    if len(dtypes) > 1 and all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
        return pd.concat([part.astype(object) for part in parts]).astype("category")
    if len(dtypes) > 1:
        parts = [part.astype(object).where(part.notna(), np.nan) for part in parts]
    if parts[0].dtype == object:
        return pd.Series(np.concatenate(parts), name=name, dtype=object)
    return pd.concat(parts, ignore_index=True)


def stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    frames = [frame for frame in frames if len(frame)]
    if len(frames) == 1:
        return frames[0]
    index = frames[0].index.append([frame.index for frame in frames[1:]])
    columns = {name: joined([frame[name] for frame in frames]).array for name in frames[0].columns}
    return pd.DataFrame(columns, index)


def renamed(frame: pd.DataFrame, names: Sequence[object]) -> pd.DataFrame:
    view = frame.copy(deep=False)
    view.columns = pd.Index(names, dtype=object)
    return view


def _refuse_repeats(names: list[str], table_name: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{table_name} has more than one column named {repeated}. Rename them.")


def made_unique(names: list[str]) -> list[str]:
    """A column may be named as one of ours, or as another column's level."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        unique.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return unique


@dataclass(frozen=True)
class Schema(Part, kind="schema"):
    """The columns of X. Later tables are matched by name where both have names."""

    names: Annotated[tuple[str, ...], Key("names")]
    is_named: Annotated[bool, Key("is_named")]
    has_text_names: Annotated[bool, Key("has_text_names")]

    @classmethod
    def of(cls, X: TableLike) -> "Schema":
        labeled = labeled_frame(X)
        frame, is_named = as_frame(X if labeled is None else labeled, "X")
        check_limit(frame.shape[1], MAX_COLUMNS, "X has {} columns", "Select some first.")
        _refuse_repeats(list(frame.columns), "X")
        has_text_names = labeled is not None and all(isinstance(label, str) for label in labeled)
        return cls(tuple(frame.columns), is_named, has_text_names)

    def selector(self, names: Iterable[str]) -> list[str] | list[int]:
        """These columns as scikit-learn finds them in X: by name only if all names are text."""
        return (
            list(names)
            if self.has_text_names
            else pd.Index(self.names).get_indexer(list(names)).tolist()
        )

    def align(
        self, table: TableLike, name: str, estimator_name: str, optional: Collection[str] = ()
    ) -> pd.DataFrame:
        """Return these columns of `table`, in order; without the `optional` ones that it lacks."""
        names = list(self.names)
        if isinstance(table, pd.DataFrame) and len(table) == 1 and list(table) == names:
            return table  # one record must be quick
        frame, is_named = as_frame(table, name)
        if not (self.is_named and is_named):
            if frame.shape[1] != len(names):
                raise ColumnMismatchError(
                    f"{name} has {frame.shape[1]} features, but {estimator_name} is expecting "
                    f"{len(names)} features as input."
                )
            return renamed(frame, names)
        if list(frame.columns) == names:
            return frame
        names = [column for column in names if column in frame.columns or column not in optional]
        if missing := [column for column in names if column not in frame.columns]:
            more = f" and {len(missing) - 10} more" if len(missing) > 10 else ""
            raise ColumnMismatchError(
                f"{name} lacks columns that {estimator_name} got in X at fit: {missing[:10]}{more}."
            )
        wanted = set(names)
        _refuse_repeats([column for column in frame.columns if column in wanted], name)
        if len(frame) < _MANY_ROWS:
            return frame[names]
        return pd.DataFrame({column: frame[column] for column in names}, copy=False)


class ColumnMismatchError(ValueError):
    """A table does not have the columns of the fit."""
