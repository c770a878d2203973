"""Turning whatever table the user passes into a pandas frame with the columns of the fit."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Annotated, Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from ..support.limits import MAX_COLUMNS, check_limit
from ..support.parts import Key, Part
from ..support.types import Columns, TableLike
from .cells.distinct import without_surrogates
from .separators import misplaced_header, refuse_unsplit_header, refuse_unsplit_lines

# From this many rows on, we avoid the copy that pandas 2 makes to select columns.
_MANY_ROWS = 100_000
# This many cells are joined into one string at a time, which must stay small.
_CELLS_PER_CHECK = 10_000
# An error lists at most this many columns.
_MAX_LISTED = 10
# By difflib's ratio, this allows one wrong letter in a name of five.
_LEAST_SIMILARITY = 0.8


def _has_records(table: TableLike) -> bool:
    """Return whether a table is a list of dicts."""
    return (
        isinstance(table, list | tuple)
        and bool(table)
        and all(isinstance(row, Mapping) for row in table)
    )


def refuse_lazy_frame(table: object) -> None:
    """Refuse a polars LazyFrame, without importing polars."""
    if type(table).__name__ == "LazyFrame":
        raise TypeError(
            "A LazyFrame is a query, and holds no rows yet. Pass the result of its .collect()."
        )


def count_rows(table: Any) -> int:
    """Return the number of rows of a table in memory, which may be sparse and so have no `len`."""
    refuse_lazy_frame(table)
    return table.shape[0] if hasattr(table, "shape") else len(table)


def labeled_frame(table: TableLike) -> pd.DataFrame | None:
    """Return the table with its own column labels and index, or None if it has none."""
    if isinstance(table, pd.DataFrame):
        return table
    refuse_lazy_frame(table)
    if hasattr(table, "columns") and hasattr(table, "to_pandas"):  # polars
        return table.to_pandas()
    # Cells stay objects, so that a missing value does not turn a column's integers into floats.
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
            "UnlabeledRows(path) of Parquet files. To predict for files, read them in batches."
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
    """Replace the columns that hold a lone surrogate. `Cells` does that for a single record."""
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
    """Join the same column of several tables, so that a clash of dtypes changes no value."""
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
    """Put frames with the same columns below one another, keeping their indexes."""
    frames = [frame for frame in frames if len(frame)]
    if len(frames) == 1:
        return frames[0]
    index = frames[0].index.append([frame.index for frame in frames[1:]])
    columns = {name: joined([frame[name] for frame in frames]).array for name in frames[0].columns}
    return pd.DataFrame(columns, index)


def renamed(frame: pd.DataFrame, names: Sequence[object]) -> pd.DataFrame:
    """Return a view of a frame with other column names."""
    view = frame.copy(deep=False)
    view.columns = pd.Index(names, dtype=object)
    return view


def _refuse_repeats(names: list[str], table_name: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{table_name} has more than one column named {repeated}. Rename them.")


def made_unique(names: Iterable[str], key: Callable[[str], str] = str) -> list[str]:
    """Add a number to each name that repeats an earlier one. Names are compared by their `key`.

    >>> made_unique(["a", "a.1", "a"])
    ['a', 'a.1', 'a.2']
    """
    unique: dict[str, str] = {}
    for name in names:
        candidate, number = name, 0
        while key(candidate) in unique:
            number += 1
            candidate = f"{name}.{number}"
        unique[key(candidate)] = candidate
    return list(unique.values())


def listed_columns(
    features: Columns | None, names: list[str], parameter: str, of_pool: Collection[str] = ()
) -> set[str]:
    """Return the names of the columns that a list of names, positions or booleans selects.

    `names` are the columns of X. Those in `of_pool` can be selected too, but only by name.
    """
    listed = [] if features is None else list(features)
    if listed and all(isinstance(item, bool | np.bool_) for item in listed):
        if len(listed) != len(names):
            raise ValueError(
                f"{parameter} is a mask of {len(listed)}, but X has {len(names)} columns."
            )
        return {name for name, is_listed in zip(names, listed, strict=True) if is_listed}
    selected = set()
    for item in listed:
        if str(item) in names or str(item) in of_pool:
            selected.add(str(item))
        elif isinstance(item, Integral) and 0 <= int(item) < len(names):
            selected.add(names[int(item)])
        else:
            tables = "X or of X_unlabeled" if of_pool else "X"
            raise ValueError(f"{parameter} holds {item!r}, which is not a column of {tables}.")
    return selected


@dataclass(frozen=True)
class Schema(Part, kind="schema"):
    """The columns of X that are needed to predict. Tables with names are matched by name."""

    names: Annotated[tuple[str, ...], Key("names")]
    # Whether X came with column labels, as a frame does and an array does not.
    is_named: Annotated[bool, Key("is_named")]
    # Whether all those labels were strings, which scikit-learn requires of feature names.
    has_text_names: Annotated[bool, Key("has_text_names")]
    # Where X had its training-only columns, so that an array may come with or without them.
    skipped: Annotated[tuple[int, ...], Key("skipped")] = ()

    @classmethod
    def of(cls, X: TableLike) -> "Schema":
        """Return the schema of X, and refuse repeated names or too many columns."""
        labeled = labeled_frame(X)
        frame, is_named = as_frame(X if labeled is None else labeled, "X")
        check_limit(frame.shape[1], MAX_COLUMNS, "X has {} columns", "Select some first.")
        _refuse_repeats(list(frame.columns), "X")
        has_text_names = labeled is not None and all(isinstance(label, str) for label in labeled)
        return cls(tuple(frame.columns), is_named, has_text_names)

    def selector(self, names: Iterable[str]) -> list[str] | list[int]:
        """Return these columns as scikit-learn selects them: by name, or else by position."""
        return (
            list(names)
            if self.has_text_names
            else pd.Index(self.names).get_indexer(list(names)).tolist()
        )

    def without_skipped(self, names: Iterable[Any]) -> list[Any]:
        """Return a table's columns, without the training-only ones if it is as wide as X was."""
        names = list(names)
        is_whole = len(names) == len(self.names) + len(self.skipped)
        return [name for n, name in enumerate(names) if not (is_whole and n in self.skipped)]

    def names_of(self, labels: Iterable[Any]) -> list[str]:
        """Return the fit's name for each column of a table that `align` has accepted.

        Where columns are matched by position, a training-only one gets the empty name.
        """
        names = list(map(str, labels))
        if self.is_named:
            return names
        by_position = dict(zip(self.without_skipped(range(len(names))), self.names, strict=True))
        return [by_position.get(position, "") for position in range(len(names))]

    def align(
        self, table: TableLike, name: str, estimator_name: str, optional: Collection[str] = ()
    ) -> pd.DataFrame:
        """Return the fit's columns of `table` in order, except `optional` ones that it lacks."""
        names = list(self.names)
        if isinstance(table, pd.DataFrame) and len(table) == 1 and list(table) == names:
            return table  # Serving a single record must be quick.
        frame, is_named = as_frame(table, name)
        if not (self.is_named and is_named):
            if self.skipped:
                frame = frame[self.without_skipped(frame.columns)]
            if frame.shape[1] != len(names):
                refuse_unsplit_lines(frame, name)
                raise ColumnMismatchError(
                    f"{name} has {frame.shape[1]} features, but {estimator_name} is expecting "
                    f"{len(names)} features as input."
                )
            return renamed(frame, names)
        if list(frame.columns) == names:
            return frame
        names = [column for column in names if column in frame.columns or column not in optional]
        if missing := [column for column in names if column not in frame.columns]:
            self._refuse_missing(frame, missing, name, estimator_name)
        wanted = set(names)
        _refuse_repeats([column for column in frame.columns if column in wanted], name)
        if len(frame) < _MANY_ROWS:
            return frame[names]
        return pd.DataFrame({column: frame[column] for column in names}, copy=False)

    def _refuse_missing(
        self, frame: pd.DataFrame, missing: list[str], name: str, estimator_name: str
    ) -> NoReturn:
        """Raise the error for a table that lacks columns, with the likely cause."""
        refuse_unsplit_header(frame, name, missing)
        listed = missing[:_MAX_LISTED]
        more = f" and {len(missing) - len(listed)} more" if listed != missing else ""
        message = f"{name} lacks columns that {estimator_name} got in X at fit: {listed}{more}."
        if advice := misplaced_header(frame, name):
            raise ValueError(f"{message} {advice}")
        renames = _near_matches(frame.columns.difference(self.names), listed)
        if renames:
            message += f" It has similar names. If those are meant, use .rename(columns={renames})."
        # A ColumnMismatchError says that the cause is unknown, so that a caller may suggest one.
        raise (ValueError if len(renames) == len(listed) else ColumnMismatchError)(message)


def _near_matches(given: Iterable[str], wanted: list[str]) -> dict[str, str]:
    """Map given names to the wanted ones from which they differ by case, punctuation or a typo."""

    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    candidates, matches = {plain(name): name for name in given}, dict[str, str]()
    for cutoff in (1.0, _LEAST_SIMILARITY):
        for name in (name for name in wanted if name not in matches.values()):
            for match in difflib.get_close_matches(plain(name), candidates, 1, cutoff):
                matches[candidates.pop(match)] = name
    return matches


class ColumnMismatchError(ValueError):
    """A table does not have the columns of the fit."""
