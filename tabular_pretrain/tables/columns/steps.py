"""The base class of the front end's steps, each of which encodes one kind of column."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from ...support.parts import Key, NewerFileError, Part, State
from ...support.types import TableLike
from ..cells.complaints import Complaint, raise_or_warn
from ..cells.distinct import Notation
from ..cells.versions import READING_RULES, VERSIONS, ReadingRules
from ..frames import as_frame, renamed
from ..layout import MISSING_MARK

# A problem matters if it affects more than this share of the labelled rows. Fewer rows cannot cost
# much, and the folds of a search differ by as many.
MATERIAL_SHARE = 0.05


@dataclass(frozen=True)
class Slot(Part, kind="slot"):
    """The description of one column of a step's output."""

    # The user's column that it is computed from.
    column: Annotated[str, Key("column")]
    name: Annotated[str, Key("name")]
    # The names of a category's codes. It is empty for a number.
    levels: Annotated[tuple[str, ...], Key("levels")] = ()
    # Whether it is one of the numbers that stand for a text.
    is_text: Annotated[bool, Key("is_text")] = False
    # Whether it is a flag, a count or a part of a date. The drift check does not watch those.
    is_derived: Annotated[bool, Key(None)] = False


class Step(Part, TransformerMixin, BaseEstimator):
    """A transformer from columns to float32 slots, which knows each slot's source column.

    `forms` maps the name of each column, in order, to its `Reading.form`, and `notations` holds the
    notation of those that have one. The first `n_labeled` rows of a fit are the labelled ones. What
    distinguishes them is kept, however many rows of the pool follow.
    """

    # The step's name in the ColumnTransformer.
    label: ClassVar[str]

    forms: Annotated[dict[str, str], Key("forms")]
    notations: Annotated[dict[str, Notation] | None, Key("notations")]
    n_labeled: Annotated[int, Key("n_labeled")]
    slots_: Annotated[list[Slot], Key("slots")]
    reading_rules_: Annotated[int, Key("reading_rules")] = READING_RULES

    def __init__(
        self,
        forms: dict[str, str],
        notations: dict[str, Notation] | None = None,
        n_labeled: int = 0,
    ) -> None:
        self.forms, self.notations, self.n_labeled = forms, notations, n_labeled

    @classmethod
    def from_state(cls, state: State) -> Self:
        if state.get("reading_rules", 0) > READING_RULES:
            raise NewerFileError(f"version {state['reading_rules']} of the rules that read cells")
        return super().from_state(state)

    @property
    def rules(self) -> ReadingRules:
        """The rules by which this step reads cells, which are older ones in an older file."""
        return VERSIONS[self.reading_rules_]

    def learn(
        self,
        columns: Iterable[pd.Series],
        complaints: list[Complaint],
        row_ids: np.ndarray | None = None,
    ) -> np.ndarray:
        """Fit on these columns, and return what `encode` would give for them.

        A step keeps no text from fewer than five rows. Rows with equal `row_ids` count as one.
        """
        raise NotImplementedError

    def encode(self, columns: Iterable[pd.Series], complaints: list[Complaint]) -> np.ndarray:
        """Return shape (n_rows, n_slots). The slots of a missing cell may hold `MISSING_MARK`."""
        raise NotImplementedError

    def encode_plain(self, cells: list[object]) -> np.ndarray | None:
        """Encode one row without the cost of pandas, or return None if a cell needs parsing."""
        return None

    def lost_in(self, labeled: Iterable[pd.Series]) -> Iterator[str]:
        """Yield the columns in which this fitted step cannot tell the rows `labeled` apart."""
        yield from ()

    @property
    def zeros(self) -> list[float]:
        """For each slot, what the number 0 becomes."""
        return [0.0] * len(self.slots_)

    @property
    def blanks(self) -> list[float]:
        """For each slot, the value that replaces `MISSING_MARK`."""
        return [0.0] * len(self.slots_)

    def fit(self, X: TableLike, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: TableLike, y: object = None) -> np.ndarray:
        return self._apply(self.learn, X)

    def transform(self, X: TableLike) -> np.ndarray:
        return self._apply(self.encode, X)

    def _apply(self, method: Callable[..., np.ndarray], X: TableLike) -> np.ndarray:
        """Call `learn` or `encode` for scikit-learn, which gets no marks and no complaints."""
        frame, complaints = renamed(as_frame(X, "X")[0], list(self.forms)), list[Complaint]()
        output = method([column for _, column in frame.items()], complaints)
        raise_or_warn(complaints)
        return np.where(output == MISSING_MARK, np.array(self.blanks, np.float32), output)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return np.array([slot.name for slot in self.slots_], dtype=object)
