"""A small builder that writes an ONNX graph one node at a time."""

from collections.abc import Iterable
from functools import partial, reduce
from itertools import count

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 20  # the first with regular expressions

Value = str | float | np.ndarray  # a node's output by its name, or a constant


class Graph:
    """A graph under construction. Its own names begin with `prefix`, as no `reserved` one does."""

    def __init__(self, reserved: Iterable[str]) -> None:
        names = list(reserved)
        prefixes = ("_" * length for length in count(1))
        self.prefix = next(x for x in prefixes if not any(name.startswith(x) for name in names))
        self.inputs: list[onnx.ValueInfoProto] = []
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add_input(self, name: str, dtype: type, width: int, description: str) -> None:
        """Add an input of shape (n_rows, width)."""
        self.inputs.append(table_info(name, np.dtype(dtype), [width], description))

    def __call__(self, operator: str, *inputs: Value, **attributes: object) -> str:
        """Add a node, and return the name of its output. A Python float is a float64."""
        names, output = list(map(self._named, inputs)), f"{self.prefix}node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))  # type: ignore[arg-type]
        return output

    def as_float32(self, value: str) -> str:
        """Add a node that casts the value, and return the name of its output."""
        return self("Cast", value, to=onnx.TensorProto.FLOAT)

    def any(self, conditions: Iterable[str]) -> str:
        """Add the nodes that join the conditions by "or", and return the name of the result."""
        return reduce(partial(self, "Or"), conditions)

    def _named(self, value: Value) -> str:
        """Return the name of a value, after adding it as a constant if it has none."""
        if isinstance(value, str):
            return value
        name = f"{self.prefix}constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def model(self, *outputs: onnx.ValueInfoProto) -> onnx.ModelProto:
        """Return the finished graph as a model with these outputs."""
        graph = helper.make_graph(self.nodes, "model", self.inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", 2)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def table_info(
    name: str, dtype: np.dtype, row_shape: Iterable[int], description: str = ""
) -> onnx.ValueInfoProto:
    """Return the declaration of an input or an output with any number of rows."""
    element = helper.np_dtype_to_tensor_dtype(dtype)
    return helper.make_tensor_value_info(name, element, ["n_rows", *row_shape], description)
