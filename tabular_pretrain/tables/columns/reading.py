"""What every kind of column has: a way to be recognized, parsed, encoded and described."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from enum import Enum
from itertools import filterfalse, islice
from typing import ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd

from ..cells.complaints import Complaint, shown
from ..cells.distinct import Cells, Notation, is_missing_mark
from .steps import Step

MANY = 20  # distinct values: fewer may well be the levels of a category
_ODD_SHARE = 0.02  # of the rows: a form that is no commoner has no say in how the rest are read
WEAK_SHARE = 0.1  # of the rows: a form that is no commoner changes the rest only with a warning
N_EXAMPLES = 200  # enough to judge a share by
_VALUES_PER_PHRASE, _MAX_PHRASES = 9, 100  # with more phrases, they are levels of a category
_HOLDS_A_VALUE = re.compile(r"[\d<>≤≥]")  # as "above 60" and "< LOD" do, unlike a mere phrase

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
    """What a kind is recognized by. A form counts by its rows, so that a few decide nothing."""

    cells: dict[str, object]  # the distinct ones by their text, without marks such as "?"
    counts: Counter[str]  # of their rows
    n_present: int  # the sum of those
    has_missing_marks: bool
    hint: Hint
    as_levels: Reading  # how it is read if no kind takes it

    @classmethod
    def of(cls, cells: Cells, hint: Hint, as_levels: Reading) -> Self:
        present, counts = {}, Counter[str]()
        for value, text, count in zip(cells.values, cells.texts, cells.counts, strict=True):
            if not is_missing_mark(text := text.strip()):
                present[text] = value
                counts[text] += count
        n_present = counts.total()
        return cls(present, counts, n_present, n_present < sum(cells.counts), hint, as_levels)

    def n_rows(self, texts: Iterable[str]) -> int:
        return sum(self.counts[text] for text in texts)

    def are_few(self, texts: Iterable[str], share: float = _ODD_SHARE) -> bool:
        return self.n_rows(texts) <= most_odd_rows(self.n_present, share)

    def examples(self, texts: list[str], most: int) -> list[str]:
        """Spread evenly over their rows."""
        ends = np.cumsum([0, *(self.counts[text] for text in texts)])
        places = np.searchsorted(ends, ends[-1] * (np.arange(most) + 0.5) / most) - 1
        return [texts[place] for place in np.unique(places) if texts]

    def share_of(self, is_like: Callable[[str], object]) -> float:
        """Of its distinct cells; 0 if they are few enough for a category."""
        sample = list(self.cells)[:: -(-len(self.cells) // N_EXAMPLES)]
        return sum(map(bool, map(is_like, sample))) / len(sample) if len(sample) >= MANY else 0

    def can_be_gaps(self, strays: Collection[str]) -> bool:
        """A few rows can; and among many values, so can a few phrases that stand in many rows."""
        n_values = len(self.cells) - len(strays)
        n_phrases = min(n_values // _VALUES_PER_PHRASE, _MAX_PHRASES) if n_values >= MANY else 0
        others = sorted(strays, key=self.counts.__getitem__, reverse=True)[n_phrases:]
        return not strays or (n_values > 1 and self.are_few(others))

    def strays(self, is_read: Callable[[str], object]) -> set[str] | None:
        """The texts that are not read, if they can be gaps."""
        enough = int(most_odd_rows(self.n_present)) + _MAX_PHRASES + 1
        strays = set(islice(filterfalse(is_read, self.cells), enough))
        return strays if self.can_be_gaps(strays) else None


def most_odd_rows(n_rows: int, share: float = _ODD_SHARE) -> float:
    """One row among many is odd, even where it is more than that share."""
    return max(share * n_rows, n_rows >= MANY)


def read_as_missing(strays: Iterable[str], what: str) -> str:
    """A warning, if some of them hold a value."""
    cause = (
        "holds {}, which is unlike its other {} and is read as missing. Write it as they are, or "
        "list the column in categorical_features."
    )
    lost = min(filter(_HOLDS_A_VALUE.search, strays), default="")
    return lost and cause.format(shown(lost), what)
