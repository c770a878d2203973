"""Vectors are paired with the rows of X by position, as everywhere in scikit-learn."""

from typing import NamedTuple

import pandas as pd

from .warning import warn_the_caller


class RowOrder(NamedTuple):
    """The rows with which labels, weights or groups are paired. Each reader of those takes one."""

    table: object  # as the user passed it
    n_rows: int
    name: str = "X"

    def check(self, vector: object, name: str) -> None:
        """Warn of an index by which pandas would have paired the rows otherwise."""
        table = self.table
        if not (isinstance(table, pd.DataFrame) and isinstance(vector, pd.Series | pd.DataFrame)):
            return
        rows, index = table.index, vector.index
        if len(rows) != len(index) or rows.equals(index) or not _are_of_one_table(rows, index):
            return
        if rows.isin(index).all() and index.isin(rows).all():
            warn_the_caller(
                f"{name} has the index of {self.name} in another order, but the two are paired by "
                f"position. Pass {name}.loc[{self.name}.index] to pair them by index, or "
                f"{name}.to_numpy() if the order is right."
            )
        elif not (_was_reset(rows, index) or _was_reset(index, rows)):
            row, other = next(pair for pair in zip(rows, index, strict=True) if pair[0] != pair[1])
            warn_the_caller(
                f"{name} has the index of {self.name} with other rows dropped, but the two are "
                f"paired by position: row {row!r} with {other!r}. "
                f"Use {self.name}.align({name}, join='inner', axis=0), or pass {name}.to_numpy() "
                "if they are in step."
            )


def _are_of_one_table(rows: pd.Index, index: pd.Index) -> bool:
    return (
        rows.nlevels == index.nlevels
        and min(rows.isin(index).mean(), index.isin(rows).mean()) > 0.5
    )


def _was_reset(index: pd.Index, other: pd.Index) -> bool:
    """Then it says nothing of where its rows came from. It may also have lost its last row."""
    return index.equals(pd.RangeIndex(len(index))) and not other.isin(range(len(index) + 1)).all()
