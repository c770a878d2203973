"""The distinct cells of one column, whatever its dtype. Each is read once, and by itself."""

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

READING_RULES = 3  # rises when a cell that could be read is read as another value

_MISSING_MARK = re.compile(
    r"|[?.\u2013\u2014]|-+|n[/.]?a\.?|nan|nat|<na>|none|null|unknown|missing"
    r"|0000-00-00.*|#(n/a|div/0!|value!|ref!|num!)"
)


@dataclass(frozen=True)
class Notation(Part, kind="notation"):
    """What the fit saw in a column of numbers or times, beside their form."""

    # Text that is read as missing. None stands for any, in a column that is a category too.
    phrases: Annotated[tuple[str, ...] | None, Key("phrases")] = ()
    units: Annotated[tuple[str, ...] | None, Key("units")] = ()  # None if they are not known
    has_magnitudes: Annotated[bool, Key("has_magnitudes")] = False  # then "5m" is no length
    # False if a point would be new, and might mark thousands: among decimal commas, or in money.
    expects_points: Annotated[bool, Key("has_thousands")] = True
    # "." or "," if nothing showed whether it marks thousands or decimals.
    doubtful_mark: Annotated[str, Key("doubtful_mark")] = ""


def as_text(cell: object) -> str:
    # A missing value turns a column of codes into floats: 10.0 must stay the level 10.
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell)


def without_surrogates(cell: Any) -> Any:
    """Half an emoji, or an undecoded byte, as its escape. pandas cannot hash such text."""
    return cell.encode(errors="backslashreplace").decode() if isinstance(cell, str) else cell


def is_missing_mark(text: str) -> bool:
    return _MISSING_MARK.fullmatch(text.strip().lower()) is not None


def has_number_dtype(column: pd.Series) -> bool:
    if types.is_complex_dtype(column):
        raise ValueError(f"Complex data not supported: column {column.name!r} is {column.dtype}.")
    return types.is_numeric_dtype(column)


@dataclass(frozen=True)
class Cells:
    name: object
    positions: np.ndarray  # of each row in `values`; -1 where it is missing
    values: list[object]

    @classmethod
    def of(cls, column: pd.Series, complaints: list[Complaint] | None = None) -> Self:
        """Lists and dicts are an error; or with `complaints`, one of those, and missing."""
        if len(column) == 1 and type(only := column.array[0]) is str:
            # One record must be quick.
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
        """Of the rows that hold each value."""
        return np.bincount(self.positions + 1, minlength=len(self.values) + 1)[1:].tolist()

    def by_row(self, of_values: Iterable[object], gap: object) -> np.ndarray:
        return np.array([*of_values, gap])[self.positions]

    def complaints(
        self, marks: Iterable[bool], cause: Callable[[str], str], error: type[Exception] | None
    ) -> list[Complaint]:
        """One if any value is marked. `cause` gets the first such, as a message shows it."""
        if not any(marks := list(marks)):
            return []
        first = shown(as_text(self.values[marks.index(True)]))
        return [Complaint(self.name, cause(first), error, self.by_row(marks, False))]

    def unread(
        self, is_gap: Iterable[bool], notation: Notation, cause: Callable[[str], str]
    ) -> list[Complaint]:
        """Of the values that came out as missing, though nothing says that they are."""
        if notation.phrases is None:
            return []
        phrases = set(notation.phrases)
        marks = [
            bool(gap)
            and not is_missing_mark(text := as_text(value))
            and text.strip() not in phrases
            for value, gap in zip(self.values, is_gap, strict=True)
        ]
        if notation.phrases:
            return self.complaints(marks, "holds {}, which is read as missing.".format, None)
        return self.complaints(marks, cause, ValueError)


def distinct(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's position in the column's distinct values as text; -1 where missing."""
    cells = Cells.of(column)
    return cells.positions, cells.texts


def gaps_in(column: pd.Series, has_marks: bool) -> np.ndarray:
    """Among numbers and times, marks such as "?" count too. In a category only a blank does."""
    if column.dtype.kind == "f":
        return ~np.isfinite(column.to_numpy(np.float64, na_value=np.nan))
    if column.dtype.kind in "biumM":
        return column.isna().to_numpy()
    cells = Cells.of(column, [])
    is_gap = is_missing_mark if has_marks else lambda text: not text.strip()
    return cells.by_row(map(is_gap, cells.texts), True)
