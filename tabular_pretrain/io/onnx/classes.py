"""The order of a classifier's classes, inside its ONNX file."""

import json
from itertools import chain, count

import numpy as np
import onnx
from onnx import helper, numpy_helper

# The types that every runtime has, JavaScript's included. Any other class goes as text.
_DTYPES = {"b": np.bool_, "i": np.int64, "f": np.float64}


def add_classes_metadata(model: onnx.ModelProto, classes: np.ndarray) -> None:
    model.metadata_props.add(key="classes", value=json.dumps(classes.tolist(), default=str))


def add_classes_output(model: onnx.ModelProto, classes: np.ndarray) -> None:
    values, graph = _as_tensor_values(classes.tolist()), model.graph
    taken = {each.name for each in (*graph.input, *graph.output)}
    names = chain(["classes"], (f"classes.{number}" for number in count(1)))
    name = next(each for each in names if each not in taken)
    tensor = numpy_helper.from_array(values)
    graph.node.append(helper.make_node("Constant", [], [name], value=tensor))
    graph.output.append(helper.make_tensor_value_info(name, tensor.data_type, values.shape))


def _as_tensor_values(classes: list[object]) -> np.ndarray:
    values = np.array(classes)
    if values.dtype.kind in _DTYPES and values.tolist() == classes:  # a huge integer would round
        return values.astype(_DTYPES[values.dtype.kind])
    return np.array([str(each) for each in classes], object)
