"""How the front end's output relates to the user's columns."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ..support.parts import Key, Part

# The name of a column's last level, if it has rare levels.
INFREQUENT = "infrequent"
# This marks a missing cell until it is imputed. It is not NaN, because an ONNX graph uses NaN for a
# cell that it refuses.
MISSING_MARK = np.inf


@dataclass(frozen=True)
class Layout(Part, kind="layout"):
    """What each slot holds. A slot is one column of the encoded rows.

    A slot is a number, or the integer code of a category. The code -1 is a level never seen.
    """

    # The user's columns that have at least one slot.
    columns: Annotated[tuple[str, ...], Key("columns")]
    # The name of each slot.
    names: Annotated[tuple[str, ...], Key("names")]
    # For each slot, the position of its column in `columns`.
    sources: Annotated[tuple[int, ...], Key("sources")]
    # For each slot, the names of its codes, or () for a number.
    levels: Annotated[tuple[tuple[str, ...], ...], Key("levels")]
    # The slots that stand for text.
    texts: Annotated[tuple[int, ...], Key("texts")] = ()

    @classmethod
    def of_numbers(cls, n_slots: int) -> "Layout":
        """Return the layout of a plain array of numbers."""
        names = tuple(f"x{slot}" for slot in range(n_slots))
        return cls(names, names, tuple(range(n_slots)), ((),) * n_slots)

    def of_slots(self, slots: np.ndarray) -> "Layout":
        """Return the layout of these slots alone."""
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
        """The number of values in a row once its categories are one-hot encoded."""
        return sum(len(levels) or 1 for levels in self.levels)

    @property
    def text_slots(self) -> dict[str, list[int]]:
        """The slots of each text column, of which the last is its length."""
        slots: dict[str, list[int]] = {}
        for slot in self.texts:
            slots.setdefault(self.columns[self.sources[slot]], []).append(slot)
        return slots

    @property
    def text_columns(self) -> list[int]:
        """The position in `columns` of each text column, in the order of their slots."""
        return list(dict.fromkeys(self.sources[slot] for slot in self.texts))

    @property
    def indicator_slots(self) -> np.ndarray:
        """For each column, the slot that shows whether it is missing: its code or first number.

        A text that is also read as a category is missing if the text is.
        """
        is_text = np.isin(np.arange(len(self.names)), self.texts)
        order = np.lexsort(np.array([[not each for each in self.levels], ~is_text, self.sources]))
        return order[np.unique(np.array(self.sources)[order], return_index=True)[1]]

    def is_unknown(self, rows: np.ndarray, slot: int) -> np.ndarray:
        """Return which encoded rows have a rare or an unseen level in a category's slot."""
        codes, levels = rows[:, slot], self.levels[slot]
        return (codes < 0) | ((codes == len(levels) - 1) & (levels[-1] == INFREQUENT))
