"""The fitted front end, which turns a user's table into encoded rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator

from ..support.limits import MAX_ENCODED_WIDTH, check_limit
from ..support.parts import Key, Part
from ..support.types import TableLike
from ..support.warning import warn_the_caller
from .cells.complaints import Complaint, raise_or_warn
from .cells.distinct import Notation
from .column_transformer import as_column_transformer, built_in_steps
from .columns.categories import LevelCoder, LevelCounter
from .columns.kinds import KINDS
from .columns.reading import Reading
from .columns.steps import Slot, Step
from .columns.texts import TextReader
from .drift import Baseline, DriftCheck
from .frames import Schema, labeled_frame
from .layout import MISSING_MARK, Layout
from .own_preprocessor import fit_own, trace_slots
from .report import BY_PREPROCESSOR, ColumnFacts, column_facts
from .rows import Rows
from .text.embeddings import Embeddings
from .unlabeled import UnlabeledRows

Readings = Mapping[str, list[Reading]]  # how each column is read


@dataclass(frozen=True)
class FrontEnd(Part, kind="front_end"):
    """The fitted preprocessing, which has a step for each kind of column or is the user's own.

    Attributes
    ----------
    schema : Schema
        The columns that a table must have.
    transformer : ColumnTransformer, or the user's fitted preprocessor
    layout : Layout
        What each slot of the encoded rows holds.
    facts : list of ColumnFacts
        The rows of `column_report_`.
    drift : DriftCheck or None
        Finds cells that are unlike those of the fit. A user's preprocessor has none.
    """

    schema: Annotated[Schema, Key("schema")]
    transformer: Annotated[BaseEstimator, Key("transformer")]
    layout: Annotated[Layout, Key("layout")]
    facts: Annotated[list[ColumnFacts], Key("facts")]
    drift: Annotated[DriftCheck | None, Key("drift")]

    @property
    def is_built_in(self) -> bool:
        return self.facts[0].read_as != BY_PREPROCESSOR

    @property
    def steps(self) -> list[Step]:
        return [step for _, step, _ in built_in_steps(self.transformer)]

    @property
    def text_reader(self) -> TextReader | None:
        return next((step for step in self.steps if isinstance(step, TextReader)), None)

    @property
    def unused_columns(self) -> list[str]:
        return [fact.column for fact in self.facts if fact.left_out_because]

    @property
    def may_hold_rare_values(self) -> bool:
        """Return whether it keeps text, and was fitted before rare text was left out."""
        return any(
            isinstance(step, TextReader | LevelCounter | LevelCoder)
            or any(each.phrases for each in (step.notations or {}).values())
            for step in self.steps
            if step.rules.keeps_rare_text
        )

    @property
    def blanks(self) -> np.ndarray:
        """Return what a missing cell puts in each slot: the median, a raised flag, or a code."""
        if not self.is_built_in:
            return np.zeros(len(self.layout.names), np.float32)
        return np.concatenate([step.blanks for step in self.steps], dtype=np.float32)

    @property
    def report(self) -> pd.DataFrame:
        return pd.DataFrame(map(vars, self.facts)).set_index("column")

    def read(self, X: TableLike, estimator_name: str) -> Rows:
        """Encode a table as the user passed it, and warn if it is unlike that of the fit."""
        rows = self.encode(self._align(X, estimator_name)[0])
        if self.drift is not None and self.drift.can_judge(len(rows)):
            self.drift.check(rows, self._baseline, estimator_name)
        return rows

    def encode(self, frame: pd.DataFrame, complaints: list[Complaint] | None = None) -> Rows:
        """Encode a frame that has the columns of `schema`.

        Cells that cannot be read raise or warn, unless a list of `complaints` is given to fill.
        """
        if not len(frame):
            return self._as_rows(frame, np.empty((0, len(self.layout.names)), np.float32))
        if not self.is_built_in:
            with config_context(transform_output="default"):
                return self._as_rows(frame, _as_finite_array(self.transformer.transform(frame)))
        found = [] if complaints is None else complaints
        # For one record, pandas would take far longer than the encoding itself.
        record = dict(zip(frame, frame.to_numpy(object)[0], strict=True)) if len(frame) == 1 else {}
        outputs = []
        for step in self.steps:
            output = step.encode_plain([record[name] for name in step.forms]) if record else None
            if output is None:
                output = step.encode(map(frame.get, step.forms), found)
            outputs.append(output)
        if complaints is None:
            raise_or_warn(found)
        return self._as_rows(frame, np.hstack(outputs))

    def check_rows(self, X: TableLike, estimator_name: str) -> pd.DataFrame:
        """Return a frame like X that is True for each cell which is unlike those of the fit."""
        if self.drift is None:
            raise ValueError(
                f"check_rows needs the built-in front end, but {estimator_name} was fitted with a "
                "preprocessor of your own."
            )
        frame, with_names = self._align(X, estimator_name)
        complaints: list[Complaint] = []
        is_odd = self.drift.odd_cells(self.encode(frame, complaints), self._baseline)
        for complaint in complaints:
            is_odd[str(complaint.column)] |= complaint.rows
        given = frame if with_names is None else with_names
        names = self.schema.names_of(given.columns)
        cells = [is_odd.get(name, np.zeros(len(frame), bool)) for name in names]
        return pd.DataFrame(np.transpose(cells), given.index, given.columns)

    def with_drift_check(
        self, seen: list[Rows], row_ids: list[np.ndarray], readings: Readings
    ) -> Self:
        """Return the front end with a check against `seen`, whose first rows it was fitted on."""
        moving = {name for name, each in readings.items() if any(x.moves_on for x in each)}
        slots = enumerate(slot for step in self.steps for slot in step.slots_)
        watched = [position for position, slot in slots if not (slot.is_derived or slot.is_text)]
        return replace(
            self, drift=DriftCheck(seen, self.layout, watched, moving, self._baseline, row_ids)
        )

    @property
    def _baseline(self) -> Baseline:
        zeros = np.concatenate([step.zeros for step in self.steps])
        return Baseline(zeros, {each.column: each.missing_share for each in self.facts})

    def _as_rows(self, frame: pd.DataFrame, output: np.ndarray) -> Rows:
        """Return the steps' output, which marks missing cells, as values and a mask."""
        values = np.ascontiguousarray(output, np.float32)
        is_marked = values == MISSING_MARK
        if is_marked.any():
            values = np.where(is_marked, self.blanks, values)
        return Rows(frame, values, is_marked[:, self.layout.indicator_slots])

    def _align(self, X: TableLike, estimator_name: str) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """Return X with the columns of `schema`, and X with its own names if it has any."""
        if isinstance(X, UnlabeledRows):
            raise TypeError(
                f"{estimator_name} needs a table here, not {X!r}. To predict for files, read them "
                "in batches. A fitted transformer embeds them with transform_parquet."
            )
        with_names = labeled_frame(X)
        table = X if with_names is None else with_names
        frame = self.schema.align(table, "X", estimator_name, self.unused_columns)
        # These two warnings have scikit-learn's words, so that users' filters catch them.
        if with_names is None and self.schema.has_text_names:
            warn_the_caller(
                f"X does not have valid feature names, but {estimator_name} was fitted with "
                "feature names"
            )
        elif with_names is not None and not self.schema.is_named:
            names = tuple(with_names.columns)
            if names != self.schema.names and all(isinstance(name, str) for name in names):
                warn_the_caller(
                    f"X has feature names, but {estimator_name} was fitted without feature names"
                )
        return frame, with_names


def fit_front_end(
    frame: pd.DataFrame,
    readings: Readings,
    schema: Schema,
    n_labeled: int = 0,
    embeddings: Embeddings | None = None,
    row_ids: np.ndarray | None = None,
) -> tuple[FrontEnd, Rows]:
    """Fit the built-in front end on a parsed frame. Return it with the encoded rows.

    Whatever sets the first `n_labeled` rows apart is kept, however many rows follow them.
    `embeddings` holds what a `text_encoder` has learned of each text column. Rows with the same
    one of the `row_ids` count once towards making a word or a level common enough to keep.
    """
    steps = _make_steps(readings, n_labeled, embeddings)
    complaints: list[Complaint] = []
    outputs = [step.learn([frame[x] for x in step.forms], complaints, row_ids) for step in steps]
    raise_or_warn(complaints)
    layout = _make_layout([slot for step in steps for slot in step.slots_], schema)
    named_steps = [(step.label, step, schema.selector(step.forms)) for step in steps]
    transformer = as_column_transformer(named_steps, schema.selector(schema.names))
    front_end = FrontEnd(schema, transformer, layout, column_facts(frame, readings, layout), None)
    return front_end, front_end._as_rows(frame, np.hstack(outputs))


def fit_own_front_end(
    frame: pd.DataFrame, schema: Schema, preprocessor: BaseEstimator
) -> tuple[FrontEnd, Rows]:
    """Fit a clone of the user's preprocessor. Return it as a front end, with the encoded rows."""
    transformer, output = fit_own(preprocessor, frame)
    slots = trace_slots(transformer, list(schema.names), np.shape(output)[-1])
    layout = _make_layout(slots, schema)
    front_end = FrontEnd(schema, transformer, layout, column_facts(frame, None, layout), None)
    return front_end, front_end._as_rows(frame, _as_finite_array(output))


def _make_steps(readings: Readings, n_labeled: int, embeddings: Embeddings | None) -> list[Step]:
    """Return an unfitted step for each kind of column that the table has."""
    steps = []
    for step in dict.fromkeys(kind.steps[0] for kind in KINDS):
        used = {name: x for name, each in readings.items() for x in each if step in x.steps}
        forms = {name: reading.form for name, reading in used.items()}
        notations = {name: x.notation for name, x in used.items() if x.notation != Notation()}
        extras = [embeddings] if step is TextReader else []
        if used:
            steps.append(step(forms, notations, n_labeled, *extras))
    if not steps:
        raise ValueError(
            f"There is nothing to learn from: each of the columns {list(readings)[:10]} is "
            "constant, empty, an identifier, or a category whose every level is in under five rows."
        )
    return steps


def _make_layout(slots: Sequence[Slot], schema: Schema) -> Layout:
    used = dict.fromkeys(slot.column for slot in slots)
    columns = dict.fromkeys([name for name in schema.names if name in used]) | used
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


def _as_finite_array(output: Any) -> np.ndarray:
    """Return the output of a user's preprocessor as a dense float32 array, or refuse it."""
    try:
        values = np.ascontiguousarray(
            output.toarray() if sparse.issparse(output) else output, dtype=np.float32
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"preprocessor must return numbers only: {error}") from error
    if not (is_finite := np.isfinite(values).all(axis=0)).all():
        raise ValueError(
            "preprocessor returned NaN or infinity in its output column "
            f"{int(is_finite.argmin())}. Add an imputer to it."
        )
    return values
