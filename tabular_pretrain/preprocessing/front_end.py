"""Fitting and applying the front end: ours, or the user's own."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.utils import get_tags

from .categories import LevelCoder, LevelCounter
from .kinds import Kind, kind_of
from .layout import Layout
from .numbers import DateScaler, NumberScaler
from .steps import Slot


def fit_front_end(
    frame: pd.DataFrame, preprocessor: Any = None, categorical_features: Iterable[Any] | None = None
) -> tuple[Any, Layout, np.ndarray]:
    """Return the fitted transformer, the layout of its output, and `frame` as compact rows."""
    names = list(frame.columns)
    if preprocessor is None:
        transformer = _make_front_end(frame, _declared_categories(categorical_features, names))
    else:
        transformer = clone(preprocessor)
        if isinstance(transformer, TransformerMixin) and get_tags(transformer).target_tags.required:
            raise ValueError(
                f"preprocessor is fitted without labels, but {transformer} needs them."
            )
    with config_context(transform_output="default"):
        if hasattr(transformer, "fit_transform"):
            rows = _compact(transformer.fit_transform(frame))
        else:  # a FrozenEstimator
            rows = _compact(transformer.fit(frame, None).transform(frame))
    if preprocessor is None:
        slots = [slot for _, step, _ in transformer.transformers_ for slot in _slots_of(step)]
    else:
        slots = _trace_slots(transformer, names, rows.shape[1])
    return transformer, _layout(slots, names), rows


def apply_front_end(transformer: Any, frame: pd.DataFrame) -> np.ndarray:
    with config_context(transform_output="default"):
        return _compact(transformer.transform(frame))


def _make_front_end(frame: pd.DataFrame, categories: set[str]) -> ColumnTransformer:
    kinds = {name: kind_of(column, name in categories) for name, column in frame.items()}
    steps = [
        ("numbers", NumberScaler(), {Kind.NUMBER}),
        ("comma_numbers", NumberScaler(decimal=","), {Kind.COMMA_NUMBER}),
        ("dates", DateScaler(), {Kind.DATE}),
        ("counts", LevelCounter(), {Kind.MANY_LEVELS}),
        ("categories", LevelCoder(), {Kind.CATEGORY, Kind.MANY_LEVELS}),
    ]
    used = [
        (label, step, columns)
        for label, step, takes in steps
        if (columns := [name for name, kind in kinds.items() if kind in takes])
    ]
    if not used:
        raise ValueError(
            f"There is nothing to learn from: each of the columns {list(kinds)[:10]} is constant, "
            "empty or an identifier."
        )
    return ColumnTransformer(used)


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


def _slots_of(step: Any) -> list[Slot]:
    return [] if step == "drop" else step.slots_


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
