"""The base class of the kinds of column, and the profile by which a kind is recognised."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import filterfalse, islice
from typing import ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd

from ...support.slicing import evenly_spaced
from ..cells.complaints import Complaint, shown
from ..cells.distinct import Cells, Notation, is_missing_mark
from ..cells.rarity import MIN_ROWS, common_keys
from .steps import Step

# With fewer distinct values than this, a column may well be a category.
MANY_VALUES = 20
# From this many rows on, a single one is always an odd cell.
_MANY_ROWS = 20
# A few odd cells, up to this share of the rows, do not change how a column is read. One "9:30:15"
# among times like "14:30" leaves the others as times of day.
_ODD_SHARE = 0.02
# If no more than this share of the rows decides how the others are read, the fit warns.
WEAK_SHARE = 0.1
# This many cells are enough to estimate a share.
N_EXAMPLES = 200
# A column of values may hold one common phrase, such as "ask us", for this many distinct values.
_VALUES_PER_PHRASE = 9
# With more phrases than this, they are the levels of a category.
_MAX_PHRASES = 100
# This matches phrases that say something about the value, such as "above 60" and "< LOD".
_HOLDS_A_VALUE = re.compile(r"[\d<>≤≥]")

Parsed: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray


@dataclass(frozen=True)
class Reading:
    """How one column is read. Each kind of column is a subclass, listed in `kinds.KINDS`."""

    # What the column report calls this kind.
    name: ClassVar[str]
    # The steps that encode the column, beginning with the kind's own. It is empty for a column that
    # is left out.
    steps: ClassVar[tuple[type[Step], ...]] = ()
    # Whether the cells are quantities or times, as opposed to levels or words.
    holds_values: ClassVar[bool] = True
    # Whether a mark such as "?" is a missing value, as opposed to a level.
    has_missing_marks: ClassVar[bool] = True
    # Whether later rows are expected to lie beyond those of the fit, as dates do.
    moves_on: ClassVar[bool] = False

    # For a column written as text, its decimal mark or the format of its times.
    form: str = ""
    notation: Notation = field(default_factory=Notation)
    # A remark for the column report. It is saved, so it must not quote a cell.
    note: str = ""
    warning: str = ""
    # If the cells are ambiguous, the message of the error that the fit raises.
    refusal: str = ""

    @classmethod
    def from_dtype(cls, column: pd.Series) -> "Reading | None":
        """Recognise a column with a dtype of numbers or times. None leaves it to the next kind."""
        return None

    @classmethod
    def from_cells(cls, column: "ColumnProfile") -> "Reading | None":
        """Recognise a column of text or objects. None leaves it to the next kind."""
        return None

    def parse(
        self, column: pd.Series, cells: Cells, n_labeled: int, complaints: list[Complaint]
    ) -> Parsed | None:
        """Return the column in a dtype that its step reads faster, or None to keep the text."""
        return None

    def without_rare_text(self, cells: Cells, row_ids: np.ndarray | None) -> Self:
        """Return the reading without the phrases that are in too few rows to be saved."""
        if not (phrases := set(self.notation.phrases or ())):
            return self
        found = [text if text in phrases else None for text in map(str.strip, cells.texts)]
        kept = tuple(sorted(common_keys(found, cells.positions, row_ids)))
        notation = replace(self.notation, phrases=kept, has_rare_phrases=len(kept) < len(phrases))
        return replace(self, notation=notation)

    def warning_beside(self, own: "Reading", labeled: Cells) -> str:
        """Return a warning if the pool changes the meaning of the labelled rows, or else "".

        `own` is the reading that the labelled rows would get alone.
        """
        return ""

    def details(self) -> list[str]:
        """Return what the column report says in brackets after the kind's name."""
        return [self.form, self.note]

    def __str__(self) -> str:
        details = self.details()
        if phrases := self.notation.phrases:
            more = f" and {len(phrases) - 3} more" if len(phrases) > 3 else ""
            details.append(f"{', '.join(map(shown, phrases[:3]))}{more} as missing")
        if self.notation.has_rare_phrases:
            details.append("rare unreadable cells as missing")
        said = "; ".join(filter(None, details))
        return f"{self.name} ({said})" if said else self.name


class Hint(Enum):
    """What is known about a column apart from its values."""

    NONE = auto()
    ALL_TEXT = auto()  # Nearly every cell is a string, so digits were made text on purpose.
    CATEGORY_DTYPE = auto()
    DECLARED = auto()  # The user listed it in `categorical_features`.


class Empty(Reading):
    """A column without values, which is left out. The report gives `name` as the reason."""

    name, holds_values = "all missing", False


class Constant(Reading):
    """A column with a single value, which is left out."""

    name, holds_values, has_missing_marks = "constant", False, False


class RareLevels(Reading):
    """A category without a level that is common enough to be learned, which is left out."""

    name = f"each level stands in fewer than {MIN_ROWS} rows"
    holds_values, has_missing_marks = False, False


class Identifier(Reading):
    """A column of text that only names its rows, which is left out."""

    name = "nearly all values differ, as in an identifier"
    holds_values, has_missing_marks = False, False


@dataclass(frozen=True)
class ColumnProfile:
    """The distinct texts of a column and their numbers of rows, by which its kind is found."""

    # The distinct cells by their stripped text, without marks such as "?".
    cells: dict[str, object]
    # The number of rows with each text.
    counts: Counter[str]
    # The number of rows that are not missing.
    n_present: int
    has_missing_marks: bool
    hint: Hint
    # How the column is read if no kind recognises it.
    fallback: Reading

    @classmethod
    def from_cells(cls, cells: Cells, hint: Hint, fallback: Reading) -> Self:
        present, counts = {}, Counter[str]()
        for value, text, count in zip(cells.values, cells.texts, cells.counts, strict=True):
            if not is_missing_mark(text := text.strip()):
                present[text] = value
                counts[text] += count
        n_present = counts.total()
        return cls(present, counts, n_present, n_present < sum(cells.counts), hint, fallback)

    def n_rows(self, texts: Iterable[str]) -> int:
        """Return the number of rows that hold any of these texts."""
        return sum(self.counts[text] for text in texts)

    def are_few(self, texts: Iterable[str], share: float = _ODD_SHARE) -> bool:
        """Return whether these texts fill so few rows that they are only odd cells."""
        return self.n_rows(texts) <= most_odd_rows(self.n_present, share)

    def examples(self, texts: list[str], most: int) -> list[str]:
        """Return up to `most` of these texts, spread evenly over their rows."""
        ends = np.cumsum([0, *(self.counts[text] for text in texts)])
        places = np.searchsorted(ends, ends[-1] * (np.arange(most) + 0.5) / most) - 1
        return [texts[place] for place in np.unique(places) if texts]

    def share_of(self, is_like: Callable[[str], object]) -> float:
        """Estimate the share of distinct texts that pass a test. It is 0 if there are few."""
        sample = evenly_spaced(list(self.cells), N_EXAMPLES)
        return (
            sum(map(bool, map(is_like, sample))) / len(sample) if len(sample) >= MANY_VALUES else 0
        )

    def can_be_missing(self, strays: Collection[str]) -> bool:
        """Return whether these texts can be read as missing without losing much.

        They can if they fill few rows. Among many distinct values, a few phrases may also fill any
        number of rows.
        """
        n_values = len(self.cells) - len(strays)
        n_phrases = (
            min(n_values // _VALUES_PER_PHRASE, _MAX_PHRASES) if n_values >= MANY_VALUES else 0
        )
        others = sorted(strays, key=self.counts.__getitem__, reverse=True)[n_phrases:]
        return not strays or (n_values > 1 and self.are_few(others))

    def strays(self, is_read: Callable[[str], object]) -> set[str] | None:
        """Return the texts that fail `is_read`, or None if they are too many to be missing."""
        enough = int(most_odd_rows(self.n_present)) + _MAX_PHRASES + 1
        strays = set(islice(filterfalse(is_read, self.cells), enough))
        return strays if self.can_be_missing(strays) else None


def most_odd_rows(n_rows: int, share: float = _ODD_SHARE) -> float:
    """Return how many rows count as a few. One row among many always does."""
    return max(share * n_rows, n_rows >= _MANY_ROWS)


def read_as_missing(strays: Iterable[str], what: str) -> str:
    """Return a warning if some of these unread texts seem to hold a value, or else ""."""
    cause = (
        "holds {}, which is unlike its other {} and is read as missing. Write it as they are, or "
        "list the column in categorical_features."
    )
    lost = min(filter(_HOLDS_A_VALUE.search, strays), default="")
    return lost and cause.format(shown(lost), what)
