"""The built-in front end: a ColumnTransformer with a step for each kind of column."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator

from ..support.parts import Key, StandIn, State
from .cells.distinct import Notation
from .columns.kinds import KINDS
from .columns.reading import Reading
from .columns.steps import Step
from .columns.texts import TextReader
from .frames import Schema, renamed
from .text.embeddings import Embedding


def fit_column_transformer(
    frame: pd.DataFrame,
    readings: Mapping[str, list[Reading]],
    schema: Schema,
    n_labeled: int,
    embeddings: dict[str, Embedding] | None,
) -> tuple[ColumnTransformer, np.ndarray]:
    steps = []
    for step in dict.fromkeys(kind.steps[0] for kind in KINDS):
        used = {name: x for name, each in readings.items() for x in each if step in x.steps}
        forms = {name: reading.form for name, reading in used.items()}
        notations = {name: x.notation for name, x in used.items() if x.notation != Notation()}
        extras = [embeddings] if step is TextReader else []
        if used:
            steps.append(
                (step.label, step(forms, notations, n_labeled, *extras), schema.selector(used))
            )
    if not steps:
        raise ValueError(
            f"There is nothing to learn from: each of the columns {list(readings)[:10]} is "
            "constant, empty or an identifier."
        )
    transformer = ColumnTransformer(steps)
    with config_context(transform_output="default"):
        return transformer, transformer.fit_transform(renamed(frame, schema.selector(schema.names)))


def our_steps(transformer: BaseEstimator) -> list[tuple[str, Step, list[str] | list[int]]]:
    """The steps of the built-in front end, fitted if it is; none for any other transformer."""
    if type(transformer) is not ColumnTransformer or transformer.remainder != "drop":
        return []
    listed = getattr(transformer, "transformers_", None) or transformer.transformers
    steps = [each for each in listed if each[0] != "remainder"]
    return steps if all(isinstance(step, Step) for _, step, _ in steps) else []


@dataclass(frozen=True)
class _SavedSteps(StandIn, kind="column_transformer"):
    steps: Annotated[list[tuple[str, Step, list[str] | list[int]]], Key("steps")]
    columns: Annotated[list[str] | list[int], Key("columns")]  # none, unless it is fitted

    @classmethod
    def of(cls, value: Any) -> Self | None:
        columns = getattr(value, "feature_names_in_", range(getattr(value, "n_features_in_", 0)))
        return cls(steps, list(columns)) if (steps := our_steps(value)) else None

    @classmethod
    def from_state(cls, state: State) -> ColumnTransformer:
        steps, columns = state["steps"], list(state["columns"])
        if not columns:
            return ColumnTransformer(steps)
        # A ColumnTransformer learns its columns only in `fit`.
        frozen = [(label, FrozenEstimator(step), used) for label, step, used in steps]
        with config_context(transform_output="default"):
            transformer = ColumnTransformer(frozen).fit(pd.DataFrame(np.nan, [0], columns))
        transformer.transformers = [(label, clone(step), used) for label, step, used in steps]
        transformer.transformers_[: len(steps)] = steps
        return transformer
