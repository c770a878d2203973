"""The list of the kinds of column, and the choice among them."""

import pandas as pd

from ..cells.distinct import Cells, has_number_dtype, is_missing_mark
from ..cells.levels import is_identifier
from .categories import Category, ManyLevels, category_of
from .dates import Date, as_unread_times
from .durations import Duration
from .numbers import Number
from .reading import ColumnProfile, Constant, Empty, Hint, Identifier, Reading
from .texts import Text

# The first kind that recognises a column takes it. The steps' outputs come in this order too.
KINDS: list[type[Reading]] = [
    Duration,
    Date,
    Number,
    ManyLevels,
    Text,
    Category,
]


def has_value_dtype(column: pd.Series) -> bool:
    """Return whether a column's dtype is one of numbers, dates or durations."""
    return has_number_dtype(column) or column.dtype.kind in "mM"


def reading_from_dtype(column: pd.Series) -> Reading:
    """Return how to read a column whose dtype is one of numbers, dates or durations."""
    is_missing = column.isna().to_numpy()
    if is_missing.all():
        return Empty()
    if not is_missing.any() and column.min() == column.max():
        return Constant()
    return next(filter(None, (kind.from_dtype(column) for kind in KINDS)))


def reading_from_cells(cells: Cells, hint: Hint, n_labeled: int = 0) -> Reading:
    """Return how to read a column of text or objects. Its first `n_labeled` rows are X's."""
    texts = cells.texts
    if not texts:
        return Empty()
    if len(texts) + (cells.positions < 0).any() < 2:
        return Empty() if is_missing_mark(texts[0]) else Constant()
    levels: Reading = category_of(cells)
    if hint is Hint.DECLARED:
        return levels
    # The pool may hold the labelled rows again, which makes no category of their ids.
    if is_identifier(cells.positions) or is_identifier(cells.positions[n_labeled:]):
        levels = Identifier()
    if not (column := ColumnProfile.from_cells(cells, hint, levels)).cells:
        return levels
    readings = filter(None, (kind.from_cells(column) for kind in KINDS))
    return next(readings, None) or as_unread_times(column)
