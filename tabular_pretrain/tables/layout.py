"""How the front end's output relates to the user's columns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np

from ..support.parts import Key, Part

INFREQUENT = "infrequent"  # the last level of a column, if it has rare ones
MISSING_MARK = (
    np.inf
)  # marks a missing cell on its way; in an ONNX graph NaN is taken, for a refused one


@dataclass(frozen=True)
class Layout(Part, kind="layout"):
    """What each slot (column) of a compact array holds.

    A slot is a number, or the integer code of a category. Code -1 is a level never seen.
    """

    columns: Annotated[tuple[str, ...], Key("columns")]  # the source columns that have a slot
    names: Annotated[tuple[str, ...], Key("names")]  # for each slot
    sources: Annotated[tuple[int, ...], Key("sources")]  # for each slot, its place in `columns`
    levels: Annotated[tuple[tuple[str, ...], ...], Key("levels")]  # of each slot; () for a number
    # The slots that stand for text. Checkpoints are known by the repr, which must stay as it was.
    texts: Annotated[tuple[int, ...], Key("texts")] = field(default=(), repr=False)

    @classmethod
    def of_numbers(cls, n_slots: int) -> "Layout":
        names = tuple(f"x{slot}" for slot in range(n_slots))
        return cls(names, names, tuple(range(n_slots)), ((),) * n_slots)

    def of_slots(self, slots: np.ndarray) -> "Layout":
        kept, sources = np.unique(np.array(self.sources)[slots], return_inverse=True)
        return Layout(
            tuple(self.columns[source] for source in kept),
            tuple(self.names[slot] for slot in slots),
            tuple(sources.tolist()),
            tuple(self.levels[slot] for slot in slots),
            tuple(np.flatnonzero(np.isin(slots, self.texts)).tolist()),
        )

    @property
    def width(self) -> int:
        """Of the numbers and the one-hot levels."""
        return sum(len(levels) or 1 for levels in self.levels)

    @property
    def text_slots(self) -> dict[str, list[int]]:
        """By column: its components, and then its length."""
        slots: dict[str, list[int]] = {}
        for slot in self.texts:
            slots.setdefault(self.columns[self.sources[slot]], []).append(slot)
        return slots

    @cached_property
    def indicator_slots(self) -> np.ndarray:
        """For each column, the slot that shows its gaps: its code, or else its first number.

        A missing text is an empty one, so a column of text never shows any.
        """
        is_text = np.isin(np.arange(len(self.names)), self.texts)
        order = np.lexsort(np.array([[not each for each in self.levels], ~is_text, self.sources]))
        return order[np.unique(np.array(self.sources)[order], return_index=True)[1]]

    def is_unknown(self, rows: np.ndarray, slot: int) -> np.ndarray:
        """Which compact rows have a rare or an unseen level in a category's slot."""
        codes, levels = rows[:, slot], self.levels[slot]
        return (codes < 0) | ((codes == len(levels) - 1) & (levels[-1] == INFREQUENT))
