"""A target that holds quantities, read by the rules of a column of numbers."""

import numpy as np
import pandas as pd

from ..cells.amounts import Amount, read_amounts
from ..cells.complaints import Complaint, shown
from ..cells.distinct import Cells, Notation, has_number_dtype, is_missing_mark
from .categories import Category
from .notation import is_currency
from .numbers import Number, as_numbers, unusual_cell
from .reading import Evidence, Hint, Reading


def read_as_numbers(column: pd.Series) -> np.ndarray:
    """Float64, or a ValueError: what would be a gap or a warning in a feature is an error here."""
    name, complaints = "y" if column.name is None else column.name, list[Complaint]()
    column = column.infer_objects()
    reading = Number() if has_number_dtype(column) else _reading(Cells.of(column), name)
    (values,) = read_amounts(column, reading.form or ".", reading.notation, complaints)
    if complaints:
        raise ValueError(f"{name} {complaints[0].cause}")
    return values


def _reading(cells: Cells, name: object) -> Reading:
    needs = f"{name} must be numbers in one notation and unit, but holds"
    if marks := list(filter(is_missing_mark, cells.texts)):
        raise ValueError(f"{needs} {shown(marks[0])}. Mark an unlabelled row with NaN instead.")
    column = Evidence.of(cells, Hint.NONE, Category())
    reading = as_numbers(column)
    if not isinstance(reading, Number) or len(reading.notation.units or ()) > 1:
        raise ValueError(f"{needs} {shown(unusual_cell(column))}.")
    if reading.notation.phrases:
        raise ValueError(f"{needs} {shown(reading.notation.phrases[0])}.")
    if reading.refusal:
        raise ValueError(f"{name} {reading.refusal}")
    if reading.warning:
        raise ValueError(f"{name} {reading.warning} For instance: {shown(unusual_cell(column))}.")
    if (mark := reading.notation.doubtful_mark) and not _is_customary(reading.notation):
        marked = next(text for text, cell in column.cells.items() if Amount.of(cell).has(mark))
        raise ValueError(
            f"{needs} {shown(marked)}, where the {mark!r} may mark thousands or decimals. Make it "
            "numbers, as read_csv does given decimal= or thousands=."
        )
    return reading


def _is_customary(notation: Notation) -> bool:
    """Scaling undoes a wrong factor in a feature, but a prediction would show it."""
    unit = "".join(notation.units or ())
    return unit in ("$", "£") if notation.doubtful_mark == "," else not is_currency(unit)
