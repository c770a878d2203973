"""The distinct cells of a column, whatever its dtype.

Each distinct cell is read once, and without regard to its neighbours, so that it gives the same
value in any batch.
"""

import re
import reprlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pandas.api import types

from ...support.parts import Key, Part
from .complaints import Complaint, shown

# Python and pandas read the year "68" as 2068, and "69" as 1969.
LAST_YEAR_OF_STRPTIME = 2068

# What people and spreadsheets write for a missing value, in lower case.
_MISSING_MARK = re.compile(
    r"|[?.\u2013\u2014]|-+|n[/.]?a\.?|nan|nat|<na>|none|null|unknown|missing"
    r"|0000-00-00.*|#(n/a|div/0!|value!|ref!|num!)"
)


@dataclass(frozen=True)
class Notation(Part, kind="notation"):
    """How the fit found a column of numbers or times to be written, beyond its format."""

    # The texts that are read as missing. None means any text, for a column that is also read as a
    # category.
    phrases: Annotated[tuple[str, ...] | None, Key("phrases")] = ()
    # The units of the fit, commonest first. None is for files of format 1, which lack them.
    units: Annotated[tuple[str, ...] | None, Key("units")] = ()
    # Whether letters are factors, so that "5m" is five million and not five metres.
    has_magnitudes: Annotated[bool, Key("has_magnitudes")] = False
    # False if a point in a later cell might mark thousands, as among decimal commas or in sums of
    # money that had no point.
    expects_points: Annotated[bool, Key("has_thousands")] = True
    # "." or ",", if nothing in the fit showed whether that mark separates thousands or decimals.
    doubtful_mark: Annotated[str, Key("doubtful_mark")] = ""
    # Whether the fit read further texts as missing, which were too rare to be kept in `phrases`.
    has_rare_phrases: Annotated[bool, Key("has_rare_phrases")] = False
    # Whether some of those were numbers in a unit that is not in `units`.
    has_rare_units: Annotated[bool, Key("has_rare_units")] = False
    # A year of two digits lies in the hundred years that end with this one.
    last_year: Annotated[int, Key("last_year")] = LAST_YEAR_OF_STRPTIME


def as_text(cell: object) -> str:
    """Return a cell as text, with a whole float written as an integer."""
    # A missing value turns a column of codes into floats: 10.0 must stay the level 10.
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell)


def without_surrogates(cell: Any) -> Any:
    """Replace half an emoji or an undecoded byte by its escape, as pandas cannot hash those."""
    return cell.encode(errors="backslashreplace").decode() if isinstance(cell, str) else cell


def is_missing_mark(text: str) -> bool:
    """Return whether a text stands for a missing value, as "?" and "n/a" do."""
    return _MISSING_MARK.fullmatch(text.strip().lower()) is not None


def has_number_dtype(column: pd.Series) -> bool:
    """Return whether a column's dtype is numeric, and refuse complex numbers."""
    if types.is_complex_dtype(column):
        raise ValueError(f"Complex data not supported: column {column.name!r} is {column.dtype}.")
    return types.is_numeric_dtype(column)


@dataclass(frozen=True)
class Cells:
    """A column as its distinct values, and the position of each row among them."""

    name: object
    # Shape (n_rows,). Each row's position in `values`, or -1 where it is missing.
    positions: np.ndarray
    values: list[object]

    @classmethod
    def of(cls, column: pd.Series, complaints: list[Complaint] | None = None) -> Self:
        """Find the distinct cells of a column.

        A list or a dict in a cell raises a TypeError. If `complaints` is given, the error is
        appended to it instead, and the cell counts as missing.
        """
        if len(column) == 1 and type(only := column.array[0]) is str:
            # Serving a single record must be quick, and factorizing is not.
            return cls(column.name, np.zeros(1, np.intp), [without_surrogates(only)])
        try:
            positions, values = pd.factorize(column)
        except (TypeError, NotImplementedError):
            cells = pd.Series(column.tolist(), name=column.name, dtype=object)
            is_nested = ~cells.map(types.is_hashable).to_numpy(bool)
            cell = cells[is_nested].iloc[0]
            what = "a dict" if isinstance(cell, dict) else reprlib.repr(cell)
            cause = (
                f"holds {what}, but each cell of a table argument must be a string, a date or a "
                "number."
            )
            complaint = Complaint(column.name, cause, TypeError, is_nested)
            if complaints is None:
                raise TypeError(str(complaint)) from None
            complaints.append(complaint)
            positions, values = pd.factorize(cells.mask(is_nested))
        return cls(column.name, positions, values.tolist())

    @property
    def texts(self) -> list[str]:
        return [as_text(value) for value in self.values]

    @property
    def counts(self) -> list[int]:
        """The number of rows that hold each value."""
        return np.bincount(self.positions + 1, minlength=len(self.values) + 1)[1:].tolist()

    def by_row(self, of_values: Iterable[object], missing: object) -> np.ndarray:
        """Spread one result for each distinct value over the rows, with `missing` for the rest."""
        return np.array([*of_values, missing])[self.positions]

    def complaints(
        self, marks: Iterable[bool], cause: Callable[[str], str], error: type[Exception] | None
    ) -> list[Complaint]:
        """Return a list with one complaint if any value is marked, and otherwise an empty list.

        `cause` makes the message from the first marked value, which it gets in quotes.
        """
        if not any(marks := list(marks)):
            return []
        first = shown(as_text(self.values[marks.index(True)]))
        return [Complaint(self.name, cause(first), error, self.by_row(marks, False))]

    def unread(
        self, is_missing: Iterable[bool], notation: Notation, cause: Callable[[str], str]
    ) -> list[Complaint]:
        """Complain of the values that could not be read and are not known to mean "missing".

        That is a warning if the fit met unreadable phrases too, and otherwise an error.
        """
        if notation.phrases is None:
            return []
        phrases = set(notation.phrases)
        marks = [
            bool(missing)
            and not is_missing_mark(text := as_text(value))
            and text.strip() not in phrases
            for value, missing in zip(self.values, is_missing, strict=True)
        ]
        if notation.phrases or notation.has_rare_phrases:
            return self.complaints(marks, "holds {}, which is read as missing.".format, None)
        return self.complaints(marks, cause, ValueError)


def missing_cells(column: pd.Series, has_marks: bool) -> np.ndarray:
    """Return a mask of the rows in which a column is missing.

    With `has_marks`, as for numbers and times, marks such as "?" count. In a category they are
    levels, and only a blank cell is missing.
    """
    if column.dtype.kind == "f":
        return ~np.isfinite(column.to_numpy(np.float64, na_value=np.nan))
    if column.dtype.kind in "biumM":
        return column.isna().to_numpy()
    cells = Cells.of(column, [])
    is_missing = is_missing_mark if has_marks else lambda text: not text.strip()
    return cells.by_row(map(is_missing, cells.texts), True)
