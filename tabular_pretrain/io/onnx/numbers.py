"""`NumberScaler` and `DateScaler` in a graph."""

from collections.abc import Collection

import numpy as np

from ...tables.columns.dates import DAYS_PER_YEAR, DateScaler
from ...tables.columns.scaling import LIMIT, LINEAR_RANGE, Scaler
from ...tables.layout import MISSING_MARK
from .graph import Graph
from .inputs import SECONDS_PER_DAY

_MOST_SECONDS = 2.6e11  # past the year 9999, so another unit was meant


def scaled_slots(graph: Graph, step: Scaler, columns: Collection[str], marks_gaps: bool) -> str:
    """Float32 (n, width): the slots that `step` gives these columns, in its order."""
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
    is_gap = graph("Or", graph("IsNaN", values), graph("IsInf", values))
    scaled = graph(
        "Where",
        is_gap,
        MISSING_MARK if marks_gaps else 0.0,
        _squashed(graph, values, centers, scales),
    )
    both = graph("Concat", graph.as_float32(scaled), graph.as_float32(is_gap), axis=1)
    if isinstance(step, DateScaler):
        is_no_date = graph.any(graph("Greater", graph("Abs", x), _MOST_SECONDS) for x in names)
        both = graph("Where", is_no_date, np.array(np.nan, np.float32), both)
    order = [n + k * len(known) for n, flag in enumerate(flagged) for k in range(1 + flag)]
    return graph("Gather", both, np.array(order, np.int64), axis=1)


def _squashed(graph: Graph, values: str, centers: np.ndarray, scales: np.ndarray) -> str:
    scaled = graph("Div", graph("Sub", values, centers), scales)
    size = graph("Abs", scaled)
    beyond = graph("Log", graph("Max", graph("Sub", size, LINEAR_RANGE - 1), 1.0))
    size = graph("Min", graph("Add", graph("Min", size, LINEAR_RANGE), beyond), LIMIT)
    return graph("Mul", graph("Sign", scaled), size)


def _date_parts(graph: Graph, seconds: str) -> list[str]:
    def remainder(value: str, period: float) -> str:
        whole = graph("Floor", graph("Div", value, period))
        return graph("Sub", value, graph("Mul", whole, period))

    days = graph("Div", seconds, SECONDS_PER_DAY)
    weekday = remainder(graph("Add", graph("Floor", days), 3.0), 7.0)
    return [days, remainder(days, DAYS_PER_YEAR), weekday, remainder(days, 1.0)]
