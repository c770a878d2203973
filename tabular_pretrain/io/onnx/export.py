"""One ONNX model: the front end, written here, and then the network as torch exports it."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import pandas as pd
import torch
from torch import Tensor, nn

from ..._version import __version__
from ...model.fine_tuned import FineTunedEncoder
from ...model.model import Model
from ...model.network import NetworkInputs
from ...model.targets.classes import Classes
from ...pretrain.encoder import FittedEncoder
from ...pretrain.layers.devices import cpu_copy
from ...pretrain.layers.encoder import MLP, RowEncoder
from ...tables.columns.scaling import Scaler
from ...tables.frames import made_unique
from .classes import add_classes_metadata, add_classes_output
from .graph import OPSET, Graph, table_info
from .inputs import Form, input_forms, network_inputs
from .levels import level_slots, lookup_of
from .numbers import scaled_slots

_DTYPES = {Form.LEVEL: object, Form.PREPARED: np.float32}


def onnx_model(
    fitted: Model | FittedEncoder, levels_from: pd.DataFrame | None, output_classes: bool
) -> onnx.ModelProto:
    """Return the front end's graph, followed by the torch module that Python runs."""
    inputs = network_inputs(fitted)
    graph, numbers = front_end_graph(inputs, levels_from)
    (module, output_name), example = _module_of(fitted), torch.zeros(3, len(inputs.sources))
    network = onnx.compose.add_prefix(_exported(module, example), f"{graph.prefix}network/")
    for node in network.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of the user's machine
    name = made_unique([*fitted.front_end.layout.columns, output_name])[-1]
    graph.nodes += [
        onnx.helper.make_node("Identity", [numbers], [network.graph.input[0].name]),
        *network.graph.node,
        onnx.helper.make_node("Identity", [network.graph.output[0].name], [name]),
    ]
    graph.constants += network.graph.initializer
    output = module(example).numpy()
    whole = graph.model(table_info(name, output.dtype, output.shape[1:]))
    whole.functions.extend(network.functions)
    domains = {each.domain for each in whole.opset_import}
    whole.opset_import.extend(each for each in network.opset_import if each.domain not in domains)
    whole.producer_name, whole.producer_version = "tabular_pretrain", __version__
    if isinstance(fitted, Model) and isinstance(fitted.target, Classes):
        add_classes_metadata(whole, fitted.target.names)
        if output_classes:
            add_classes_output(whole, fitted.target.names)
    return whole


def _module_of(fitted: Model | FittedEncoder) -> tuple[nn.Module, str]:
    """Return a copy of the module to export, and the name of its output."""
    if isinstance(fitted, Model):
        return fitted.network.for_export(), fitted.target.output_name
    if isinstance(fitted, FineTunedEncoder):
        return cpu_copy(fitted.around(fitted.model.network.for_export())), "features"
    return cpu_copy(fitted.feature_network), "features"


def front_end_graph(inputs: NetworkInputs, levels_from: pd.DataFrame | None) -> tuple[Graph, str]:
    """Return a graph of the network's inputs, and their name. A refused cell becomes NaN."""
    front_end, forms = inputs.front_end, input_forms(inputs.front_end)
    if "" in forms:
        raise ValueError("An ONNX input needs a name, but a column is named ''. Rename it.")
    graph, columns = Graph(forms), np.array(list(forms), object)[inputs.sources]
    blocks, positions, marks_gaps = [], [], inputs.marks_missing
    for name, form in forms.items():
        own = np.flatnonzero(columns == name)
        width = len(own) if form is Form.PREPARED else 1
        graph.add_input(name, _DTYPES.get(form, np.float64), width, form)
        if form is Form.PREPARED:
            blocks.append(name)
            positions.append(own)
    if lookups := {
        x: lookup_of(front_end, x, levels_from, marks_gaps) for x in forms if forms[x] is Form.LEVEL
    }:
        blocks.append(level_slots(graph, lookups))
        positions += [np.flatnonzero(columns == name) for name in lookups]
    for step in front_end.steps:
        names = {name for name in step.forms if forms[name] is not Form.PREPARED}
        if isinstance(step, Scaler) and names:
            blocks.append(scaled_slots(graph, step, names, marks_gaps))
            positions.append(np.flatnonzero([name in names for name in columns]))
    order = np.concatenate(positions).argsort().astype(np.int64)
    return graph, graph("Gather", graph("Concat", *blocks, axis=1), order, axis=1)


class _Refusing(nn.Module):
    """A row with NaN gives NaN, which the one-hot units would otherwise swallow."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, numbers: Tensor) -> Tensor:
        output = self.network(numbers)
        return output.masked_fill(numbers.sum(1, keepdim=output.ndim > 1).isnan(), torch.nan)


def _exported(network: nn.Module, example: Tensor) -> onnx.ModelProto:
    try:
        with _quietly():
            # Left to itself, the ONNX exporter may fall back on the path that one example takes.
            shapes = ({0: torch.export.Dim("n_rows", max=2**31 - 1)},)
            traced = torch.export.export(
                _Refusing(network).eval(), (example,), dynamic_shapes=shapes, strict=False
            )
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
    """The exporter warns of its own internals, and logs each optional package that it misses."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
