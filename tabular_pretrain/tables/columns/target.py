"""Reading a target of quantities by the rules for a column of numbers."""

import numpy as np
import pandas as pd

from ..cells.amounts import Amount, read_amounts
from ..cells.complaints import Complaint, shown
from ..cells.distinct import Cells, Notation, has_number_dtype, is_missing_mark
from .categories import Category
from .notation import is_currency
from .numbers import Number, as_numbers, unusual_cell
from .reading import ColumnProfile, Hint, Reading


def read_as_numbers(column: pd.Series) -> np.ndarray:
    """Return the target as float64. What a feature would only warn of raises a ValueError."""
    name, complaints = "y" if column.name is None else column.name, list[Complaint]()
    column = column.infer_objects()
    reading = Number() if has_number_dtype(column) else _reading(Cells.of(column), name)
    (values,) = read_amounts(column, reading.form or ".", reading.notation, complaints)
    if complaints:
        raise ValueError(f"{name} {complaints[0].cause}")
    return values


def _reading(cells: Cells, name: object) -> Reading:
    """Return how a target of text is read, or raise an error that shows the cell at fault."""
    needs = f"{name} must be numbers in one notation and unit, but holds"
    if marks := list(filter(is_missing_mark, cells.texts)):
        raise ValueError(f"{needs} {shown(marks[0])}. Mark an unlabelled row with NaN instead.")
    column = ColumnProfile.from_cells(cells, Hint.NONE, Category())
    reading = as_numbers(column)
    if not isinstance(reading, Number) or len(reading.notation.units or ()) > 1:
        raise ValueError(f"{needs} {shown(unusual_cell(column))}.")
    if reading.notation.phrases:
        raise ValueError(f"{needs} {shown(reading.notation.phrases[0])}.")
    if reading.refusal:
        raise ValueError(f"{name} {reading.refusal}")
    if reading.warning:
        raise ValueError(
            f"{needs} cells such as {shown(unusual_cell(column))}, which can be read in more than "
            "one way. Convert it to numbers first."
        )
    if (mark := reading.notation.doubtful_mark) and not _is_customary(reading.notation):
        marked = next(
            text for text, cell in column.cells.items() if Amount.from_cell(cell).has(mark)
        )
        raise ValueError(
            f"{needs} {shown(marked)}, where the {mark!r} may mark thousands or decimals. Make it "
            "numbers, as read_csv does given decimal= or thousands=."
        )
    return reading


def _is_customary(notation: Notation) -> bool:
    """Return whether a doubtful mark is used as usual for its unit, as in "$1,200".

    In a feature, scaling undoes a wrong factor of 1,000. In a target, the predictions would show
    it.
    """
    unit = "".join(notation.units or ())
    return unit in ("$", "£") if notation.doubtful_mark == "," else not is_currency(unit)
