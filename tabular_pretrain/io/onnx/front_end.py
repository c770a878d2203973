"""The front end as an ONNX graph, from one input for each column to the network's inputs."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ...model.network import NetworkInputs
from ...tables.columns.dates import DAYS_PER_YEAR, DateScaler
from ...tables.columns.scaling import LIMIT, LINEAR_RANGE, Scaler
from ...tables.layout import MISSING_MARK
from .graph import Graph
from .inputs import SECONDS_PER_DAY, Form, input_forms
from .levels import level_slots, make_lookup

_INPUT_DTYPES = {Form.LEVEL: object, Form.PREPARED: np.float32}  # the others are float64
_MAX_SECONDS = 2.6e11  # past the year 9999, so another unit was meant


def front_end_graph(inputs: NetworkInputs, levels_from: pd.DataFrame | None) -> tuple[Graph, str]:
    """Return a graph that makes the network's inputs, and the name of that tensor.

    A cell that the graph cannot read as Python would becomes NaN.
    """
    front_end, forms = inputs.front_end, input_forms(inputs.front_end)
    if "" in forms:
        raise ValueError("An ONNX input needs a name, but a column is named ''. Rename it.")
    graph, columns = Graph(forms), np.array(list(forms), object)[inputs.sources]
    blocks, positions, marks_missing = [], [], inputs.marks_missing
    for name, form in forms.items():
        own = np.flatnonzero(columns == name)
        width = len(own) if form is Form.PREPARED else 1
        graph.add_input(name, _INPUT_DTYPES.get(form, np.float64), width, form)
        if form is Form.PREPARED:
            blocks.append(name)
            positions.append(own)
    if lookups := {
        x: make_lookup(front_end, x, levels_from, marks_missing)
        for x in forms
        if forms[x] is Form.LEVEL
    }:
        blocks.append(level_slots(graph, lookups))
        positions += [np.flatnonzero(columns == name) for name in lookups]
    for step in front_end.steps:
        names = {name for name in step.forms if forms[name] is not Form.PREPARED}
        if isinstance(step, Scaler) and names:
            blocks.append(_scaled_slots(graph, step, names, marks_missing))
            positions.append(np.flatnonzero([name in names for name in columns]))
    order = np.concatenate(positions).argsort().astype(np.int64)
    return graph, graph("Gather", graph("Concat", *blocks, axis=1), order, axis=1)


def _scaled_slots(graph: Graph, step: Scaler, columns: Collection[str], marks_missing: bool) -> str:
    """Add the nodes that scale these columns as `step` does.

    Return the name of their slots, a float32 tensor of shape (n, n_slots) in the step's order.
    """
    slots, known = iter(step.slots_), []
    for scaling, is_flagged in zip(step.scaling_, step.flagged_, strict=True):
        if next(slots).column in columns:
            known.append((*scaling, is_flagged))
        if is_flagged:
            next(slots)
    centers, scales, flagged = map(np.array, zip(*known, strict=True))
    names = [name for name in step.forms if name in columns]
    if isinstance(step, DateScaler):
        values = graph("Concat", *(x for name in names for x in _date_parts(graph, name)), axis=1)
    else:
        values = graph("Concat", *names, axis=1)
    is_missing = graph("Or", graph("IsNaN", values), graph("IsInf", values))
    scaled = graph(
        "Where",
        is_missing,
        MISSING_MARK if marks_missing else 0.0,
        _squashed(graph, values, centers, scales),
    )
    both = graph("Concat", graph.as_float32(scaled), graph.as_float32(is_missing), axis=1)
    if isinstance(step, DateScaler):
        is_no_date = graph.any(graph("Greater", graph("Abs", x), _MAX_SECONDS) for x in names)
        both = graph("Where", is_no_date, np.array(np.nan, np.float32), both)
    order = [n + k * len(known) for n, flag in enumerate(flagged) for k in range(1 + flag)]
    return graph("Gather", both, np.array(order, np.int64), axis=1)


def _squashed(graph: Graph, values: str, centers: np.ndarray, scales: np.ndarray) -> str:
    """Add the nodes that standardise the values, and compress those far from the centre."""
    scaled = graph("Div", graph("Sub", values, centers), scales)
    size = graph("Abs", scaled)
    beyond = graph("Log", graph("Max", graph("Sub", size, LINEAR_RANGE - 1), 1.0))
    size = graph("Min", graph("Add", graph("Min", size, LINEAR_RANGE), beyond), LIMIT)
    return graph("Mul", graph("Sign", scaled), size)


def _date_parts(graph: Graph, seconds: str) -> list[str]:
    """Add the nodes for a date's days since 1970, day of the year, weekday and time of day."""

    def remainder(value: str, period: float) -> str:
        whole = graph("Floor", graph("Div", value, period))
        return graph("Sub", value, graph("Mul", whole, period))

    days = graph("Div", seconds, SECONDS_PER_DAY)
    weekday = remainder(graph("Add", graph("Floor", days), 3.0), 7.0)  # 1970 began on a Thursday
    return [days, remainder(days, DAYS_PER_YEAR), weekday, remainder(days, 1.0)]
