"""Problems with cells, which are collected so that one message can name every column."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...support.warning import warn_the_caller

# This many characters are enough to find a cell, without printing a whole record.
_MAX_SHOWN = 40


def shown(cell: object) -> str:
    """Return a cell as a message shows it: in quotes, and cut if it is long."""
    text = str(cell)
    return repr(text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "...")


class Complaint(NamedTuple):
    """A warning or an error about some cells of one column."""

    column: object
    # The rest of a sentence that begins with "Column 'c' ".
    cause: str
    # The exception to raise, or None for a warning.
    error: type[Exception] | None = None
    # A mask of the rows concerned, where they are known.
    rows: np.ndarray | None = None

    def __str__(self) -> str:
        return f"Column {self.column!r} {self.cause}"


def raise_or_warn(complaints: Iterable[Complaint]) -> None:
    """Raise one exception that lists all the errors, or else emit each distinct warning."""
    messages = {str(each): each.error for each in complaints}
    if errors := {message: error for message, error in messages.items() if error}:
        kinds = set(errors.values())
        raise (kinds.pop() if len(kinds) == 1 else ValueError)("\n".join(errors))
    for message in messages:
        warn_the_caller(message)
