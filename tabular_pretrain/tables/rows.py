"""Rows of a table once the front end has encoded them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .frames import stack


@dataclass(frozen=True)
class Rows:
    """Some rows, as the user gave them and as numbers.

    Attributes
    ----------
    frame : DataFrame
        The cells as given. For rows that the library has made up, it may have no columns.
    values : float32 array of shape (n_rows, n_slots)
        Scaled numbers and category codes, which `Layout` describes. A missing number holds its
        column's median until it is imputed.
    missing : bool array of shape (n_rows, n_columns)
        Which of `Layout.columns` are missing in each row. An empty text counts as missing. The
        output of a user's own preprocessor never does.
    """

    frame: pd.DataFrame
    values: np.ndarray
    missing: np.ndarray

    @classmethod
    def without_frame(cls, values: np.ndarray, missing: np.ndarray) -> "Rows":
        """Return rows that exist only as numbers."""
        return Rows(pd.DataFrame(index=range(len(values))), values, missing)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, positions: np.ndarray | slice) -> "Rows":
        return Rows(self.frame.iloc[positions], self.values[positions], self.missing[positions])


def concatenate(parts: Sequence[Rows], *, with_frames: bool = True) -> Rows:
    """Return the rows of all the parts, in order. Leaving out their frames saves a slow copy."""
    values = np.concatenate([part.values for part in parts])
    missing = np.concatenate([part.missing for part in parts])
    if not with_frames or not len(values):
        return Rows.without_frame(values, missing)
    return Rows(stack([part.frame for part in parts]), values, missing)
