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
        if len(rows) == len(index) and not rows.equals(index) and _hold_the_same(rows, index):
            warn_the_caller(
                f"{name} has the index of {self.name} in another order, but the two are paired by "
                f"position. Pass {name}.loc[{self.name}.index] to pair them by index, or "
                f"{name}.to_numpy() if the order is right."
            )


def _hold_the_same(rows: pd.Index, index: pd.Index) -> bool:
    return rows.is_unique and rows.nlevels == index.nlevels and bool(rows.isin(index).all())
