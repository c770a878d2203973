"""What an exported graph takes for each column. This module does not need onnx itself."""

from enum import StrEnum

import numpy as np

from ...model.fine_tuned import FineTunedEncoder
from ...model.model import Model
from ...model.network import NetworkInputs
from ...pretrain.encoder import FittedEncoder
from ...tables.cells.distinct import Cells
from ...tables.cells.levels import MISSING
from ...tables.columns.categories import LevelCoder, LevelCounter
from ...tables.columns.dates import DateScaler
from ...tables.columns.numbers import NumberScaler
from ...tables.front_end import FrontEnd
from ...tables.rows import Rows

SECONDS_PER_DAY = 86_400.0


class Form(StrEnum):
    """The form in which a column is passed. Its value is the description of that input."""

    NUMBER = "number"
    DATE = "seconds since 1970, UTC"
    LEVEL = "level"
    PREPARED = "prepared by onnx_inputs"


def input_forms(front_end: FrontEnd) -> dict[str, Form]:
    """Return the form of each column in use.

    A column that is read in two ways has no single value to pass, so Python must prepare it.
    """
    if not front_end.is_built_in:
        raise ValueError(
            f"Your own preprocessor, {type(front_end.transformer).__name__}, cannot go inside an "
            "ONNX graph. Fit without `preprocessor`, on the table or on that step's output."
        )
    found: dict[str, set[Form]] = {name: set() for name in front_end.layout.columns}
    for step in front_end.steps:
        for name in step.forms:
            form = Form.PREPARED  # for any step that has no nodes of its own
            if isinstance(step, LevelCoder | LevelCounter):
                form = Form.LEVEL
            elif isinstance(step, DateScaler):
                form = Form.DATE
            elif isinstance(step, NumberScaler) and len(step.units_of(name)) < 2:
                form = Form.NUMBER
            found[name].add(form)
    return {
        name: forms.pop() if len(forms) == 1 else Form.PREPARED for name, forms in found.items()
    }


def network_inputs(fitted: Model | FittedEncoder) -> NetworkInputs:
    """Return what makes the inputs of the torch module that a predictor or a transformer runs."""
    if isinstance(fitted, FineTunedEncoder):
        return fitted.model.inputs
    return fitted.inputs if isinstance(fitted, Model) else NetworkInputs(fitted.front_end)


def input_arrays(inputs: NetworkInputs, rows: Rows) -> dict[str, np.ndarray]:
    """Return the rows as the graph takes them, with an array for each column in use."""
    forms, numbers, sources = input_forms(inputs.front_end), inputs(rows), inputs.sources
    values: dict[str, np.ndarray] = {}
    for step in inputs.front_end.steps:
        if isinstance(step, NumberScaler | DateScaler):
            values |= step.unscaled(map(rows.frame.get, step.forms))
    arrays = {}
    for source, (name, form) in enumerate(forms.items()):
        if form is Form.PREPARED:
            arrays[name] = np.ascontiguousarray(numbers[:, sources == source])
        elif form is Form.LEVEL:
            cells = Cells.of(rows.frame[name], [])
            arrays[name] = np.array([*cells.texts, MISSING], object)[cells.positions, None]
        else:
            arrays[name] = values[name][:, None] * (SECONDS_PER_DAY if form is Form.DATE else 1)
    return arrays
