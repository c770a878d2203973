"""Fitting and applying the front end: ours, or the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator

from ..support.deadline import Deadline
from ..support.limits import MAX_ENCODED_WIDTH, check_limit
from ..support.parts import Key, Part
from ..support.slicing import row_blocks
from ..support.types import Columns, TableLike
from ..support.warning import warn_the_caller
from .cells.complaints import Complaint, raise_or_warn
from .column_transformer import fit_column_transformer, our_steps
from .columns.reading import Reading
from .columns.steps import Slot, Step, unmarked
from .columns.texts import TextReader
from .drift import Baseline, DriftCheck, Rows
from .frames import Schema, labeled_frame
from .layout import MISSING_MARK, Layout
from .own_preprocessor import fit_own, trace_slots
from .parsing import ParsedTables
from .report import BY_PREPROCESSOR, ColumnFacts, column_facts
from .text.embeddings import Embedding

_ROWS_PER_TIME_CHECK = 128  # few, so that reading text ends soon after the deadline


@dataclass(frozen=True)
class FrontEnd(Part, kind="front_end"):
    """From a user's table to compact rows."""

    schema: Annotated[Schema, Key("schema")]
    transformer: Annotated[BaseEstimator, Key("transformer")]
    layout: Annotated[Layout, Key("layout")]
    facts: Annotated[list[ColumnFacts], Key("facts")]
    drift: Annotated[DriftCheck | None, Key("drift")]  # None for a user's own

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        schema: Schema,
        preprocessor: BaseEstimator | None = None,
        categorical_features: Columns | None = None,
        text_features: Columns | str | None = "auto",
    ) -> tuple[Self, np.ndarray]:
        """Return the front end, and `frame` as compact rows."""
        if preprocessor is None:
            parsed = ParsedTables.of(frame, frame.iloc[:0], categorical_features, text_features)
            front_end, rows = cls.of_parsed(parsed.labeled, parsed.readings, schema)
            return front_end.watching([Rows(parsed.labeled, rows)], parsed.readings), rows
        transformer, output = fit_own(preprocessor, frame)
        names = list(schema.names)
        layout = _layout(trace_slots(transformer, names, np.shape(output)[-1]), names)
        facts = column_facts(frame, None, layout)
        return cls(schema, transformer, layout, facts, None), _compact(output)

    @classmethod
    def of_parsed(
        cls,
        frame: pd.DataFrame,
        readings: dict[str, list[Reading]],
        schema: Schema,
        n_labeled: int = 0,
        embeddings: dict[str, Embedding] | None = None,
    ) -> tuple[Self, np.ndarray]:
        """Ours, not yet `watching`. The first `n_labeled` rows are told apart as if alone."""
        transformer, output = fit_column_transformer(frame, readings, schema, n_labeled, embeddings)
        slots = [slot for _, step, _ in our_steps(transformer) for slot in step.slots_]
        layout = _layout(slots, list(schema.names))
        facts = column_facts(frame, readings, layout)
        return cls(schema, transformer, layout, facts, None), _compact(output)

    def watching(self, batches: list[Rows], readings: dict[str, list[Reading]]) -> Self:
        """With a check against these rows, the first of which it was fitted on."""
        moving = {name for name, each in readings.items() if any(x.moves_on for x in each)}
        slots = enumerate(slot for step in self.steps for slot in step.slots_)
        watched = [position for position, x in slots if not (x.is_derived or x.is_text)]
        drift = DriftCheck(batches, self.layout, watched, moving, self._baseline)
        return replace(self, drift=drift)

    @property
    def is_built_in(self) -> bool:
        return self.facts[0].read_as != BY_PREPROCESSOR

    @property
    def steps(self) -> list[Step]:
        return [step for _, step, _ in our_steps(self.transformer)]

    @property
    def text_reader(self) -> TextReader | None:
        return next((step for step in self.steps if isinstance(step, TextReader)), None)

    @cached_property
    def _baseline(self) -> Baseline:
        zeros = np.concatenate([step.zeros for step in self.steps])
        return Baseline(zeros, {each.column: each.missing_share for each in self.facts})

    @property
    def unused_columns(self) -> list[str]:
        return [fact.column for fact in self.facts if fact.left_out_because]

    def encode(self, frame: pd.DataFrame, complaints: list[Complaint] | None = None) -> np.ndarray:
        """Of a frame that has been aligned with `schema`. `complaints` takes what would be told."""
        return unmarked(self._marked(frame, complaints), self.blanks)

    def batch(self, frame: pd.DataFrame) -> Rows:
        """`encode`, and which cells are missing. Text and a user's own front end show no gaps."""
        marked = self._marked(frame, None)
        gaps = marked[:, self.layout.indicator_slots] == MISSING_MARK
        return Rows(frame, unmarked(marked, self.blanks), gaps)

    def gaps_in(self, frame: pd.DataFrame) -> np.ndarray:
        """Those of `batch`, for rows that have been read before. Text is not read again."""
        if not len(frame) or not self.is_built_in:
            return np.zeros((len(frame), len(self.layout.columns)), bool)
        marks = [
            np.zeros((len(frame), len(step.slots_)), bool)
            if step is self.text_reader
            else step.encode(map(frame.get, step.forms), []) == MISSING_MARK
            for step in self.steps
        ]
        return np.hstack(marks)[:, self.layout.indicator_slots]

    @cached_property
    def blanks(self) -> np.ndarray:
        """The slots of missing cells: the median, its flag, and the code of an empty level."""
        if not self.is_built_in:
            return np.zeros(len(self.layout.names), np.float32)
        return np.concatenate([step.blanks for step in self.steps], dtype=np.float32)

    def _marked(self, frame: pd.DataFrame, complaints: list[Complaint] | None) -> np.ndarray:
        if not len(frame):
            return np.empty((0, len(self.layout.names)), np.float32)
        if not self.is_built_in:
            with config_context(transform_output="default"):
                return _compact(self.transformer.transform(frame))
        # A ColumnTransformer's checks take longer than its steps do for a few rows.
        found = [] if complaints is None else complaints
        record = dict(zip(frame, frame.to_numpy(object)[0], strict=True)) if len(frame) == 1 else {}
        outputs = []
        for step in self.steps:
            plain = step.encode_plain([record[name] for name in step.forms]) if record else None
            outputs.append(
                step.encode(map(frame.get, step.forms), found) if plain is None else plain
            )
        if complaints is None:
            raise_or_warn(found)
        return np.ascontiguousarray(np.hstack(outputs), np.float32)

    def batch_in_time(self, frame: pd.DataFrame, deadline: Deadline) -> Rows:
        """As many of the first rows as time allows, if they hold text, which is slow to read."""
        if deadline.max_time is None or not self.text_reader or not len(frame):
            return self.batch(frame)
        blocks: list[Rows] = []
        for block in row_blocks(len(frame), _ROWS_PER_TIME_CHECK):
            if not (blocks and deadline.has_passed):
                blocks.append(self.batch(frame.iloc[block]))
        rows = np.vstack([each.rows for each in blocks])
        return Rows(frame.iloc[: len(rows)], rows, np.vstack([each.gaps for each in blocks]))

    def _aligned(
        self, X: TableLike, estimator_name: str
    ) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """And X with its own labels, if it has any."""
        labeled = labeled_frame(X)
        frame = self.schema.align(
            X if labeled is None else labeled, "X", estimator_name, self.unused_columns
        )
        # scikit-learn's words, which users' filters know.
        if labeled is None and self.schema.has_text_names:
            message = f"X does not have valid feature names, but {estimator_name} was fitted with feature names"
            warn_the_caller(message)
        elif labeled is not None and not self.schema.is_named:
            names = tuple(labeled.columns)
            if names != self.schema.names and all(isinstance(name, str) for name in names):
                message = (
                    f"X has feature names, but {estimator_name} was fitted without feature names"
                )
                warn_the_caller(message)
        return frame, labeled

    def read(self, X: TableLike, estimator_name: str) -> Rows:
        """Of a table as the user passed it, with a warning if it is unlike that of the fit."""
        frame, _ = self._aligned(X, estimator_name)
        batch = self.batch(frame)
        if self.drift is not None and self.drift.can_judge(len(frame)):
            self.drift.check(batch, self._baseline, estimator_name)
        return batch

    def check_rows(self, X: TableLike, estimator_name: str) -> pd.DataFrame:
        if self.drift is None:
            raise ValueError(
                f"check_rows needs the built-in front end, but {estimator_name} was fitted with a "
                "preprocessor of your own."
            )
        (frame, labeled), complaints = self._aligned(X, estimator_name), list[Complaint]()
        odd = self.drift.odd_cells(Rows(frame, self.encode(frame, complaints)), self._baseline)
        for complaint in complaints:
            odd[str(complaint.column)] |= complaint.rows
        given = frame if labeled is None else labeled
        names = map(str, given.columns) if self.schema.is_named else self.schema.names
        cells = [odd.get(name, np.zeros(len(frame), bool)) for name in names]
        return pd.DataFrame(np.transpose(cells), given.index, given.columns)

    @property
    def report(self) -> pd.DataFrame:
        return pd.DataFrame(map(vars, self.facts)).set_index("column")


def _layout(slots: Sequence[Slot], names: list[str]) -> Layout:
    used = dict.fromkeys(slot.column for slot in slots)
    columns = dict.fromkeys([name for name in names if name in used]) | used
    positions = {column: position for position, column in enumerate(columns)}
    layout = Layout(
        columns=tuple(columns),
        names=tuple(slot.name for slot in slots),
        sources=tuple(positions[slot.column] for slot in slots),
        levels=tuple(slot.levels for slot in slots),
        texts=tuple(position for position, slot in enumerate(slots) if slot.is_text),
    )
    remedy = "Drop columns, or merge the levels of categories."
    check_limit(layout.width, MAX_ENCODED_WIDTH, "The columns encode to {} numbers a row", remedy)
    return layout


def _compact(output: Any) -> np.ndarray:
    try:
        rows = np.ascontiguousarray(
            output.toarray() if sparse.issparse(output) else output, dtype=np.float32
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"preprocessor must return numbers only: {error}") from error
    if not (finite := np.isfinite(rows).all(axis=0)).all():
        raise ValueError(
            f"preprocessor returned NaN or infinity in its output column {int(finite.argmin())}. "
            "Add an imputer to it."
        )
    return rows
