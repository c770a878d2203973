"""Joining the graph of the front end and the exported torch module into one ONNX model."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count

import numpy as np
import onnx
import pandas as pd
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from ..._version import __version__
from ...model.fine_tuned import FineTunedEncoder
from ...model.model import Model
from ...model.targets.classes import Classes
from ...model.targets.distribution import RowFacts
from ...pretrain.encoder import FittedEncoder
from ...pretrain.layers.devices import cpu_copy
from ...pretrain.layers.encoder import MLP, RowEncoder
from ...tables.frames import made_unique
from .front_end import front_end_graph
from .graph import OPSET, table_info
from .inputs import network_inputs

# The types that every runtime has, JavaScript's included. Any other class goes as text.
_CLASS_DTYPES = {"b": np.bool_, "i": np.int64, "f": np.float64}


def onnx_model(
    fitted: Model | FittedEncoder,
    levels_from: pd.DataFrame | None,
    output_classes: bool,
    quantiles: np.ndarray | None,
) -> onnx.ModelProto:
    """Return the front end's graph, followed by the torch module that Python runs."""
    inputs, (module, names) = network_inputs(fitted), _module_to_export(fitted, quantiles)
    graph, numbers = front_end_graph(inputs, levels_from)
    module, example = _PassingOnNaN(module).eval(), torch.zeros(3, len(inputs.sources))
    network = onnx.compose.add_prefix(_exported(module, example), f"{graph.prefix}network/")
    for node in network.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of the user's machine
    names = made_unique([*fitted.front_end.layout.columns, *names])[-len(names) :]
    graph.nodes += [
        helper.make_node("Identity", [numbers], [network.graph.input[0].name]),
        *network.graph.node,
    ]
    graph.constants += network.graph.initializer
    outputs = []
    for name, inner, result in zip(names, network.graph.output, module(example), strict=True):
        graph.nodes.append(helper.make_node("Identity", [inner.name], [name]))
        outputs.append(table_info(name, result.numpy().dtype, result.shape[1:]))
    whole = graph.model(*outputs)
    whole.functions.extend(network.functions)
    domains = {each.domain for each in whole.opset_import}
    whole.opset_import.extend(each for each in network.opset_import if each.domain not in domains)
    whole.producer_name, whole.producer_version = "tabular_pretrain", __version__
    if isinstance(fitted, Model) and isinstance(fitted.target, Classes):
        classes = json.dumps(fitted.target.names.tolist(), default=str)
        whole.metadata_props.add(key="classes", value=classes)
        if output_classes:
            add_classes_output(whole, fitted.target.names)
    return whole


def _module_to_export(
    fitted: Model | FittedEncoder, quantiles: np.ndarray | None = None
) -> tuple[nn.Module, list[str]]:
    """Return a copy of the module to export, and the names of its outputs."""
    if isinstance(fitted, Model):
        if quantiles is not None:
            return _WithQuantiles(fitted, quantiles), [fitted.target.output_name, "quantiles"]
        return fitted.network.for_export(), [fitted.target.output_name]
    if isinstance(fitted, FineTunedEncoder):
        return cpu_copy(fitted.make_network(fitted.model.network.for_export())), ["features"]
    return cpu_copy(fitted.feature_network), ["features"]


def add_classes_output(model: onnx.ModelProto, classes: np.ndarray) -> None:
    """Add the classes as a constant output, under a name that no input or output has."""
    values, graph = _as_tensor_values(classes.tolist()), model.graph
    taken = {each.name for each in (*graph.input, *graph.output)}
    names = chain(["classes"], (f"classes.{number}" for number in count(1)))
    name = next(each for each in names if each not in taken)
    tensor = numpy_helper.from_array(values)
    graph.node.append(helper.make_node("Constant", [], [name], value=tensor))
    graph.output.append(helper.make_tensor_value_info(name, tensor.data_type, values.shape))


def _as_tensor_values(classes: list[object]) -> np.ndarray:
    """Return the classes in a type that holds them exactly, or else as text."""
    values = np.array(classes)
    is_exact = values.tolist() == classes  # a huge integer would round
    if values.dtype.kind in _CLASS_DTYPES and is_exact:
        return values.astype(_CLASS_DTYPES[values.dtype.kind])
    return np.array([str(each) for each in classes], object)


class _WithQuantiles(nn.Module):
    """A regressor's network, which returns its quantiles after its predictions."""

    def __init__(self, model: Model, levels: np.ndarray) -> None:
        super().__init__()
        self.quantiles, self.missing_cost = model.quantile_function(levels), model.missing_cost
        self.network = model.network.for_export()
        self.expand = cpu_copy(model.encoder.module.inputs)

    def forward(self, numbers: Tensor) -> tuple[Tensor, Tensor]:
        values, scores, novelty, predictions = self.network.outputs(numbers)
        widening = torch.ones_like(novelty)
        if self.missing_cost is not None and self.network.imputer is not None:
            widening = self.missing_cost.widen(self.network.imputer.missing_in(numbers))[:, None]
        facts = RowFacts(self.expand(values).double(), scores, novelty, widening)
        return predictions, self.quantiles(facts)


class _PassingOnNaN(nn.Module):
    """A wrapper that gives NaN for a row with NaN, which the one-hot units would swallow."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, numbers: Tensor) -> list[Tensor]:
        outputs = self.network(numbers)
        return [
            each.masked_fill(numbers.sum(1, keepdim=each.ndim > 1).isnan(), torch.nan)
            for each in (outputs if isinstance(outputs, tuple) else [outputs])
        ]


def _exported(network: nn.Module, example: Tensor) -> onnx.ModelProto:
    """Return the module as torch exports it, for any number of rows."""
    try:
        with _quietly():
            # Left to itself, the ONNX exporter may fall back on the path that one example takes.
            shapes = ({0: torch.export.Dim("n_rows", max=2**31 - 1)},)
            traced = torch.export.export(network, (example,), dynamic_shapes=shapes, strict=False)
            program = torch.onnx.export(traced, dynamo=True, opset_version=OPSET, verbose=False)
    except Exception as error:  # torch's have no common base
        encoders = (each.encoder for each in network.modules() if isinstance(each, RowEncoder))
        if own := next((type(each) for each in encoders if not isinstance(each, MLP)), None):
            raise ValueError(
                f"Your own encoder, {own.__name__}, cannot go inside an ONNX graph: "
                "torch could not export it, for the reason above."
            ) from error
        raise
    assert program is not None
    return program.model_proto


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence the exporter, which warns of its own internals and logs each missing package."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
