"""Recognising the labelled rows of a fit, so that no model is judged on labels that it learned."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd

from ..support.parts import Key, Part
from .hashing import row_hashes

# Up to this many columns are kept, to recognise the rows after their cells have been rounded.
_MOST_MEASURED_COLUMNS = 8
# A cell is only slightly changed within this share of the usual difference between two rows.
_NEAR = 0.1


@dataclass(frozen=True)
class SeenRows(Part, kind="seen_rows"):
    """The labelled rows of a fit. A file or a pickle keeps only one digest of them all.

    Attributes
    ----------
    columns : list of str
        The columns that the model reads.
    digest : str
        One digest of all the training rows, in any order. No label goes into it.
    hashes : array of shape (n_rows,), or None
        `row_hashes` of the training rows, and then of any validation rows.
    measurements : DataFrame or None
        A few of the training rows' columns of fractions.
    """

    columns: Annotated[list[str], Key("columns")]
    digest: Annotated[str, Key("digest")]
    hashes: Annotated[np.ndarray | None, Key(None)] = None
    measurements: Annotated[pd.DataFrame | None, Key(None)] = None

    @classmethod
    def fit(cls, frame: pd.DataFrame, unused_columns: list[str], n_train: int) -> Self:
        """Remember the rows of a frame, of which the first `n_train` are trained on."""
        frame = frame.drop(columns=unused_columns, errors="ignore")
        hashes, floats = row_hashes(frame), frame.iloc[:n_train].select_dtypes("floating")
        floats = floats.astype(float)
        measured = floats.loc[:, (floats % 1 > 0).any()].iloc[:, :_MOST_MEASURED_COLUMNS]
        return cls(list(frame), digest_of(hashes[:n_train]), hashes, measured.copy())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.columns, self.digest)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it never changes, and a copy through `__reduce__` would lose the rows

    def hashes_of(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the hashes of other rows, to compare with `hashes`."""
        return row_hashes(frame[self.columns])

    def has_twin(self, frame: pd.DataFrame) -> np.ndarray:
        """Return which rows are known to have the same cells as a row of the fit."""
        if self.hashes is None:
            return np.zeros(len(frame), bool)
        return np.isin(self.hashes_of(frame), self.hashes)

    def are_all(self, frame: pd.DataFrame) -> bool:
        """Return whether a frame holds the training rows, and no others."""
        return digest_of(self.hashes_of(frame)) == self.digest or self.are_all_in_order(frame)

    def are_all_in_order(self, frame: pd.DataFrame) -> bool:
        """Return whether a frame holds the training rows in order, even if slightly changed."""
        if self.measurements is None or len(frame) != len(self.measurements):
            return False
        ours = self.measurements.astype(float).reset_index(drop=True)
        theirs = frame[list(ours)].reset_index(drop=True).apply(pd.to_numeric, errors="coerce")
        is_near = (theirs - ours).abs().median() < _NEAR * ours.diff().abs().median()
        return bool(2 * is_near.sum() > len(is_near))


def digest_of(hashes: np.ndarray) -> str:
    """Return one digest of some rows' hashes, which ignores their order."""
    return hashlib.sha256(np.sort(hashes).astype("<u8").tobytes()).hexdigest()
