"""Cells that cannot be read, or not for certain: gathered, so that one message names them all."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...support.warning import warn_the_caller

_MAX_SHOWN = 40  # characters of a cell: enough to find it, and no whole record


def shown(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "...")


class Complaint(NamedTuple):
    column: object
    cause: str  # what follows "Column 'c' "
    error: type[Exception] | None = None  # None for a warning
    rows: np.ndarray | None = None  # a mask of the cells, where they are known

    def __str__(self) -> str:
        return f"Column {self.column!r} {self.cause}"


def tell(complaints: Iterable[Complaint]) -> None:
    messages = {str(each): each.error for each in complaints}
    if errors := {message: error for message, error in messages.items() if error}:
        kinds = set(errors.values())
        raise (kinds.pop() if len(kinds) == 1 else ValueError)("\n".join(errors))
    for message in messages:
        warn_the_caller(message)
