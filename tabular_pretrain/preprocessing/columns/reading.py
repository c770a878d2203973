"""What every kind of column has: a way to be recognized, parsed, encoded and described."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import ClassVar, TypeAlias

import numpy as np
import pandas as pd

from ..cells.complaints import Complaint, shown
from ..cells.distinct import Cells, Notation
from .steps import Step

MANY = 20  # distinct values: fewer may well be the levels of a category
_MAX_STRAYS = 100  # each is saved with the model

Parsed: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray


@dataclass(frozen=True)
class Reading:
    """How one column is read. Each kind of column is a subclass, listed in `kinds.KINDS`."""

    name: ClassVar[str]  # in the report
    steps: ClassVar[tuple[type[Step], ...]] = ()  # its own first; none if it is left out
    holds_values: ClassVar[bool] = True  # rather than levels or words
    has_missing_marks: ClassVar[bool] = True  # "?" is a gap, not a level
    moves_on: ClassVar[bool] = False  # later rows lie beyond those of the fit, which is no drift

    form: str = ""  # of text: its decimal mark, or the format of its times
    notation: Notation = field(default_factory=Notation)
    note: str = ""  # for the report
    warning: str = ""
    refusal: str = ""  # why it has two readings

    @classmethod
    def of_dtype(cls, column: pd.Series) -> "Reading | None":
        """Of a column with a dtype of numbers or times. None leaves it to the next kind."""
        return None

    @classmethod
    def of_cells(cls, column: "Evidence") -> "Reading | None":
        """Of a column of text or objects. None leaves it to the next kind."""
        return None

    def parse(
        self, column: pd.Series, cells: Cells, n_labeled: int, complaints: list[Complaint]
    ) -> Parsed | None:
        """A form that the step takes as it takes the text, but faster. None keeps the text."""
        return None

    def warning_beside(self, own: "Reading", labeled: Cells) -> str:
        """If the pool makes the labelled rows mean something else than their `own` reading."""
        return ""

    def details(self) -> list[str]:
        return [self.form, self.note]

    def __str__(self) -> str:
        details = self.details()
        if phrases := self.notation.phrases:
            more = f" and {len(phrases) - 3} more" if len(phrases) > 3 else ""
            details.append(f"{', '.join(map(shown, phrases[:3]))}{more} as missing")
        said = "; ".join(filter(None, details))
        return f"{self.name} ({said})" if said else self.name


class Hint(Enum):
    """What the labelled rows say of a column, beside their values."""

    NONE, ALL_TEXT, CATEGORY_DTYPE, DECLARED = range(4)


@dataclass(frozen=True)
class Evidence:
    """What a kind is recognized by."""

    cells: dict[str, object]  # the distinct ones by their text, without marks such as "?"
    has_missing_marks: bool
    hint: Hint
    as_levels: Reading  # how it is read if no kind takes it

    @property
    def n_strays_allowed(self) -> int:
        return 0 if len(self.cells) < MANY else min(len(self.cells) // 10, _MAX_STRAYS)

    def strays(self, is_read: Callable[[str], bool]) -> list[str] | None:
        """The texts that are not read, if they are few enough to be taken as missing."""
        strays = []
        for text in self.cells:
            if not is_read(text):
                strays.append(text)
                if len(strays) > self.n_strays_allowed:
                    return None
        return strays
