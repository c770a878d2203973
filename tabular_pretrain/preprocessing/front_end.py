"""Fitting and applying the front end: ours, or the user's own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._limits import MAX_ENCODED_WIDTH, check_limit
from .categories import LevelCoder, LevelCounter
from .drift import DriftCheck
from .kinds import Kind, Reading, reading_of
from .layout import Layout
from .numbers import DURATION, DateScaler, NumberScaler
from .report import ColumnFacts, column_facts
from .steps import Slot, Step


@dataclass(frozen=True)
class FrontEnd:
    """A fitted front end, and what it has found."""

    transformer: Any
    layout: Layout
    facts: list[ColumnFacts]
    drift: DriftCheck | None  # None for a user's own


def fit_front_end(
    frame: pd.DataFrame, preprocessor: Any = None, categorical_features: Iterable[Any] | None = None
) -> tuple[FrontEnd, np.ndarray]:
    """Return the front end, and `frame` as compact rows."""
    names, readings = list(frame.columns), None
    if preprocessor is None:
        _refuse_unsplit_lines(frame)
        declared = _declared_categories(categorical_features, names)
        readings = {name: reading_of(column, name in declared) for name, column in frame.items()}
        steps = [(label, step.fit(frame[used]), used) for label, step, used in _steps(readings)]
        layout = _layout([slot for _, step, _ in steps for slot in step.slots_], names)
        _check_width(layout.width)
        transformer = assemble_front_end(steps, names)
        rows = apply_front_end(transformer, frame)
        dates = {name for name, reading in readings.items() if reading.kind is Kind.DATE}
        drift = DriftCheck(frame, rows, layout, dates)
    else:
        transformer, rows = _fit_own(preprocessor, frame)
        layout, drift = _layout(_trace_slots(transformer, names, rows.shape[1]), names), None
    return FrontEnd(transformer, layout, column_facts(frame, readings, layout), drift), rows


def apply_front_end(transformer: Any, frame: pd.DataFrame) -> np.ndarray:
    with config_context(transform_output="default"):
        if steps := our_steps(transformer):
            # A ColumnTransformer's checks take longer than the steps do for a few rows.
            return _compact(np.hstack([step.transform(frame) for _, step, _ in steps]))
        return _compact(transformer.transform(frame))


def our_steps(front_end: Any) -> list[Any]:
    """The fitted steps of the built-in front end; none for any other."""
    if type(front_end) is not ColumnTransformer:
        return []
    steps = [
        (name, getattr(step, "estimator", step), columns)
        for name, step, columns in getattr(front_end, "transformers_", ())
        if name != "remainder"
    ]
    return steps if all(isinstance(step, Step) for _, step, _ in steps) else []


def assemble_front_end(steps: list[Any], names: list[str]) -> ColumnTransformer:
    """Join fitted steps, each a name, a step and its columns, by public means alone."""
    frozen = [(label, FrozenEstimator(step), columns) for label, step, columns in steps]
    with config_context(transform_output="default"):
        return ColumnTransformer(frozen).fit(
            pd.DataFrame(np.full((1, len(names)), np.nan), columns=names)
        )


def _fit_own(preprocessor: Any, frame: pd.DataFrame) -> tuple[Any, np.ndarray]:
    transformer = clone(preprocessor)
    if isinstance(transformer, TransformerMixin) and get_tags(transformer).target_tags.required:
        raise ValueError(f"preprocessor is fitted without labels, but {transformer} needs them.")
    with config_context(transform_output="default"):
        if hasattr(transformer, "fit_transform"):
            output = transformer.fit_transform(frame)
        else:  # a FrozenEstimator
            output = transformer.fit(frame, None).transform(frame)
    _check_width(np.shape(output)[-1])
    return transformer, _compact(output)


def _refuse_unsplit_lines(frame: pd.DataFrame) -> None:
    for mark in ";\t|":
        if frame.shape[1] == 1 and mark in frame.columns[0] and mark in str(frame.iloc[0, 0]):
            raise ValueError(
                f"X has one column, with {mark!r} in its name and its cells. Read the file with "
                f"sep={mark!r} in pandas.read_csv."
            )


def _check_width(width: int) -> None:
    remedy = "Drop columns, or merge the levels of categories."
    check_limit(width, MAX_ENCODED_WIDTH, "The columns encode to {} numbers a row", remedy)


def _steps(readings: dict[str, Reading]) -> list[tuple[str, Any, list[str]]]:
    def columns(*kinds: Kind) -> list[str]:
        return [name for name, reading in readings.items() if reading.kind in kinds]

    def forms(*kinds: Kind) -> dict[str, str]:
        return {name: readings[name].form for name in columns(*kinds) if readings[name].form}

    # One step for all numbers, so that their order does not depend on how they were written.
    number_forms = forms(Kind.NUMBER) | dict.fromkeys(columns(Kind.DURATION), DURATION)
    steps = [
        ("numbers", NumberScaler(number_forms), columns(Kind.NUMBER, Kind.DURATION)),
        ("dates", DateScaler(forms(Kind.DATE)), columns(Kind.DATE)),
        ("counts", LevelCounter(), columns(Kind.MANY_LEVELS)),
        ("categories", LevelCoder(), columns(Kind.CATEGORY, Kind.MANY_LEVELS)),
    ]
    if not any(used for _, _, used in steps):
        raise ValueError(
            f"There is nothing to learn from: each of the columns {list(readings)[:10]} is "
            "constant, empty or an identifier."
        )
    return [step for step in steps if step[2]]


def _declared_categories(features: Iterable[Any] | None, names: list[str]) -> set[str]:
    """Resolve names, positions or a boolean mask."""
    listed = [] if features is None else list(features)
    if listed and all(isinstance(item, bool | np.bool_) for item in listed):
        if len(listed) != len(names):
            raise ValueError(
                f"categorical_features is a mask of {len(listed)}, but X has {len(names)} columns."
            )
        return {name for name, is_category in zip(names, listed, strict=True) if is_category}
    declared = set()
    for item in listed:
        if str(item) in names:
            declared.add(str(item))
        elif isinstance(item, Integral) and 0 <= int(item) < len(names):
            declared.add(names[int(item)])
        else:
            raise ValueError(f"categorical_features holds {item!r}, which is not a column of X.")
    return declared


def _trace_slots(transformer: Any, columns: list[str], n_slots: int) -> list[Slot]:
    """Find the source of each output of a user's transformer by its name, as in `sex_male`."""
    try:
        names = [str(name) for name in transformer.get_feature_names_out()]
    except AttributeError:
        names = [f"feature{position}" for position in range(n_slots)]
    known = set(columns)

    def source(name: str) -> str:
        parts = name.split("__")  # a ColumnTransformer puts its steps' names in front
        for start in range(len(parts)):
            words = "__".join(parts[start:]).removeprefix("missingindicator_").split("_")
            for stop in range(len(words), 0, -1):
                if (candidate := "_".join(words[:stop])) in known:
                    return candidate
        return name

    return [Slot(source(name), name) for name in names]


def _layout(slots: Sequence[Slot], names: list[str]) -> Layout:
    used = dict.fromkeys(slot.column for slot in slots)
    columns = dict.fromkeys([name for name in names if name in used]) | used
    positions = {column: position for position, column in enumerate(columns)}
    return Layout(
        columns=tuple(columns),
        names=tuple(slot.name for slot in slots),
        sources=tuple(positions[slot.column] for slot in slots),
        levels=tuple(slot.levels for slot in slots),
    )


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
