"""What the steps of the front end have in common."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from ...support.parts import Key, NewerFileError, Part, State
from ...support.types import TableLike
from ..cells.complaints import Complaint, tell
from ..cells.distinct import READING_RULES, Notation
from ..frames import as_frame, renamed
from ..layout import MISSING_MARK

# Of the labelled rows. Fewer cannot cost much, and the folds of a search differ by as many.
MATERIAL_SHARE = 0.05


def unmarked(rows: np.ndarray, blanks: np.ndarray) -> np.ndarray:
    return np.where(is_gap, blanks, rows) if (is_gap := rows == MISSING_MARK).any() else rows


@dataclass(frozen=True)
class Slot(Part, kind="slot"):
    """One output of a step."""

    column: Annotated[str, Key("column")]
    name: Annotated[str, Key("name")]
    levels: Annotated[tuple[str, ...], Key("levels")] = ()  # empty for a number
    is_text: Annotated[bool, Key("is_text")] = False  # one of the numbers that stand for a text
    # A flag, a count or a part of a date, which the drift check leaves to the column's main slot.
    is_derived: Annotated[bool, Key(None)] = False


class Step(Part, TransformerMixin, BaseEstimator):
    """A transformer from columns to float32 slots, which knows each slot's source column.

    `forms` has, for each column in order, its name and how text in it is written, and `notations`
    what else some columns' text held. What sets the first `n_labeled` rows of a fit apart is kept,
    however many follow.
    """

    label: ClassVar[str]  # in the ColumnTransformer

    forms: Annotated[dict[str, str], Key("forms")]
    notations: Annotated[dict[str, Notation] | None, Key("notations")] = None
    n_labeled: Annotated[int, Key("n_labeled")] = 0
    slots_: Annotated[list[Slot], Key("slots")]
    reading_rules_: Annotated[int, Key("reading_rules")]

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

    def learn(self, columns: Iterable[pd.Series], complaints: list[Complaint]) -> np.ndarray:
        """Fit, and return what `transform` would."""
        raise NotImplementedError

    def encode(self, columns: Iterable[pd.Series], complaints: list[Complaint]) -> np.ndarray:
        """A missing cell may be `GAP` in each of its slots."""
        raise NotImplementedError

    def encode_plain(self, cells: list[object]) -> np.ndarray | None:
        """`encode` of one row, without the cost of pandas; None unless no cell needs reading."""
        return None

    def lost_in(self, labeled: Iterable[pd.Series]) -> Iterator[str]:
        """The columns in which it cannot tell these rows apart as a fit on them would."""
        yield from ()

    @property
    def zeros(self) -> list[float]:
        """For each slot, what the number 0 becomes."""
        return [0.0] * len(self.slots_)

    @property
    def blanks(self) -> list[float]:
        """For each slot, what stands in place of `GAP`."""
        return [0.0] * len(self.slots_)

    def fit(self, X: TableLike, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: TableLike, y: object = None) -> np.ndarray:
        self.reading_rules_ = READING_RULES
        return self._apply(self.learn, X)

    def transform(self, X: TableLike) -> np.ndarray:
        return unmarked(self._apply(self.encode, X), np.array(self.blanks, np.float32))

    def _apply(self, method: Callable[..., np.ndarray], X: TableLike) -> np.ndarray:
        frame, complaints = renamed(as_frame(X, "X")[0], list(self.forms)), list[Complaint]()
        output = method([column for _, column in frame.items()], complaints)
        tell(complaints)
        return output

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return np.array([slot.name for slot in self.slots_], dtype=object)
