"""Setting apart the columns that are known only in training."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..support.types import Columns, TableLike
from .copies import is_copy_of
from .frames import Schema, as_frame, listed_columns, renamed, stack
from .hashing import cell_hashes
from .parquet.files import ParquetFiles
from .source import ParquetSource
from .unlabeled import PoolLike, UnlabeledRows, has_rows

Declared = tuple[Columns | None, Columns | str | None]  # the categories, and the texts


@dataclass(frozen=True)
class TrainingOnlyColumns:
    """Which of the columns that a fit is given are its `training_only_features`.

    Attributes
    ----------
    names : list of str
        The training-only columns. Each is in X, in the pool, or in both.
    given : Schema
        The columns of X as it was passed, or those of the pool if that is a wider array.
    """

    names: list[str]
    given: Schema

    @classmethod
    def find(cls, features: Columns | None, X: PoolLike, pool: PoolLike | None) -> Self | None:
        """Return the columns that `features` selects, or None if it selects none."""
        if features is None or not (features := list(features)):
            return None
        given = _schema_of(X)
        of_pool = _schema_of(pool) if has_rows(pool) else given
        if not given.is_named and len(of_pool.names) > len(given.names):
            given = replace(given, names=tuple(f"x{n}" for n in range(len(of_pool.names))))
        further = of_pool.names if given.is_named and of_pool.is_named else ()
        listed = listed_columns(features, list(given.names), "training_only_features", further)
        if listed >= set(given.names):
            raise ValueError(
                "training_only_features holds every column of X, so none is left to predict from."
            )
        names = [name for name in dict.fromkeys([*given.names, *further]) if name in listed]
        return cls(names, given) if names else None

    def schema(self, fitted: Schema | None) -> Schema:
        """Return the columns that are needed to predict. `fitted` is that of a fitted encoder."""
        skipped = tuple(n for n, name in enumerate(self.given.names) if name in self.names)
        own = replace(self.given, names=tuple(self._needed.values()), skipped=skipped)
        if fitted is None:
            return own
        is_by_name = fitted.is_named and own.is_named
        if is_by_name and (read := [name for name in self.names if name in fitted.names]):
            raise ValueError(
                f"training_only_features holds {read[:10]}, which the fitted encoder needs as "
                "input. Pretrain it again with the same training_only_features."
            )
        return fitted if is_by_name else replace(fitted, skipped=skipped)

    def declared(
        self, categories: Columns | None, texts: Columns | str | None
    ) -> tuple[Declared, Declared]:
        """Divide `categorical_features` and `text_features` between the other columns and these."""

        def among(new_names: dict[str, str], features: Any, parameter: str) -> Any:
            if features is None or isinstance(features, str):
                return features
            listed = listed_columns(features, list(self.given.names), parameter, self.names)
            return [new for name, new in new_names.items() if name in listed]

        needed, own = (
            (among(each, categories, "categorical_features"), among(each, texts, "text_features"))
            for each in (self._needed, {name: name for name in self.names})
        )
        return needed, own

    def cells(self, table: PoolLike, positions: np.ndarray) -> pd.DataFrame:
        """Return these columns at some rows of a table. Those that it lacks are empty."""
        frame = pd.DataFrame(index=range(len(positions)))
        if len(positions):
            pool, schema = UnlabeledRows(table), _schema_of(table)
            names = schema.names
            if not (schema.is_named and self.given.is_named):
                names = self.given.names if len(names) == len(self.given.names) else ()
            found = {own: name for own, name in zip(schema.names, names) if name in self.names}  # noqa: B905
            if found and pool.is_on_disk:
                files = ParquetFiles.from_pool(pool)
                frame = ParquetSource(files, files.select(list(found))).take(positions)
            elif found:
                frame = as_frame(pool.rows, "X")[0][list(found)].iloc[positions]
            frame = renamed(frame, list(found.values()))
        return frame.reset_index(drop=True).reindex(columns=self.names)

    @property
    def _needed(self) -> dict[str, str]:
        """Map each other column to its name in the fit. Those of an array are numbered anew."""
        names = [name for name in self.given.names if name not in self.names]
        return {name: name if self.given.is_named else f"x{n}" for n, name in enumerate(names)}


@dataclass(frozen=True)
class TrainingOnlyRows:
    """The unlabelled rows from which a fit may learn the training-only columns.

    Every fold shares what is learned from them. So none of them is a labelled row, a copy of one,
    or in the group of one, whose value would give away a held-out label.

    Attributes
    ----------
    rows, cells : DataFrame
        For the same rows, the columns that are needed to predict, and the training-only ones.
        The index of `rows` has their positions among all the unlabelled rows.
    """

    columns: TrainingOnlyColumns
    rows: pd.DataFrame
    cells: pd.DataFrame

    @classmethod
    def of(
        cls, columns: TrainingOnlyColumns, rows: pd.DataFrame, cells: list[pd.DataFrame]
    ) -> Self:
        """Keep those of `rows` that have a value in `cells`, which come in consecutive parts."""
        if not len(rows):
            return cls(columns, rows, cells[0])
        has_values = [part.notna().any(axis=1).to_numpy() for part in cells]
        kept = [part[has_value] for part, has_value in zip(cells, has_values, strict=True)]
        joined = stack(kept) if any(map(len, kept)) else kept[0]
        return cls(columns, rows.reset_index(drop=True)[np.concatenate(has_values)], joined)

    def has_value(self) -> dict[str, np.ndarray]:
        """Return, for each training-only column, the rows in which it is known."""
        return {str(name): column.notna().to_numpy() for name, column in self.cells.items()}

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows.iloc[rows], cells=self.cells.iloc[rows])

    def apart_from(
        self, labeled: pd.DataFrame, groups: np.ndarray | None = None, n_from_X: int = 0
    ) -> Self:
        """Return these rows without the copies of `labeled`, and without the rows of its groups.

        The pool comes without groups, so they are recognised only if a column names them. The
        first `n_from_X` unlabelled rows stood in one table with `labeled`, so they are other rows.
        """
        if not len(labeled) or not len(self.rows):
            return self
        is_related = is_copy_of(labeled, self.rows, is_other_row=self.rows.index < n_from_X)
        if groups is not None:
            codes = pd.factorize(groups)[0]
            for name, column in labeled.items():
                if np.array_equal(pd.factorize(hashes := cell_hashes(column))[0], codes):
                    is_related |= np.isin(cell_hashes(self.rows[name]), hashes)
        return self[np.flatnonzero(~is_related)]


def _schema_of(table: TableLike | UnlabeledRows) -> Schema:
    if not isinstance(table, UnlabeledRows):
        return Schema.of(table)
    if table.is_on_disk:
        return Schema(tuple(ParquetFiles.from_pool(table).names), True, True)
    return Schema.of(table.rows)
