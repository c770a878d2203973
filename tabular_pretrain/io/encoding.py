"""Turning an estimator into a JSON tree and a list of byte strings.

A node is a JSON scalar, or a list that begins with its type. See docs/format.md.
"""

import datetime
import inspect
import os
from collections.abc import Set
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch
from sklearn import model_selection
from sklearn.frozen import FrozenEstimator
from torch import Tensor, nn
from torch.nn.utils.parametrize import is_parametrized

from ..support.parts import KINDS, Part, StandIn
from .trust import dotted_name, is_harmless, torch_layer

_BASE_MODULE_ATTRIBUTES = set(vars(nn.Module()))  # torch's own bookkeeping, which is not saved


class TreeWriter:
    """The state of one save: the bytes of the arrays so far, and the types that need trust."""

    def __init__(self) -> None:
        self.blobs: list[bytes] = []
        self.foreign: set[str] = set()  # the types that a reader must trust
        self._kinds = {cls: kind for kind, cls in KINDS.items()}
        self._shared: dict[int, tuple[int, Any]] = {}  # holds each object, so its id stays its own

    def encode(self, value: Any) -> Any:
        """Return the node for `value`. An object that comes again is written only once."""
        if isinstance(value, np.generic):
            return ["scalar", self._array(np.asarray(value))]
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) in (list, tuple):
            return [type(value).__name__, *map(self.encode, value)]
        if isinstance(value, range | Set):
            return self.encode(list(value))
        if isinstance(value, torch.dtype):
            return ["dtype", str(value).removeprefix("torch.")]
        if type(value) is dict:
            return ["dict", *([self.encode(key), self.encode(each)] for key, each in value.items())]
        if isinstance(value, joblib.Memory):
            return self.encode(value.location)
        if isinstance(value, os.PathLike | torch.device):
            return str(value)
        if isinstance(value, datetime.date):
            return ["time" if isinstance(value, datetime.datetime) else "date", value.isoformat()]
        if isinstance(value, pd.Interval):
            return ["interval", *map(self.encode, (value.left, value.right, value.closed))]
        if isinstance(value, np.ndarray | pd.Index):
            return self._array(np.asarray(value))
        if isinstance(value, pd.Series):
            return ["series", *map(self.encode, (value.to_numpy(), value.index, value.name))]
        if id(value) in self._shared:
            return ["again", self._shared[id(value)][0]]
        number = len(self._shared)
        self._shared[id(value)] = number, value
        return ["first", number, self._object(value)]

    def _blob(self, content: bytes) -> int:
        """Keep the bytes as a member of the zip, and return its number."""
        self.blobs.append(content)
        return len(self.blobs) - 1

    def _array(self, array: np.ndarray) -> list[Any]:
        if array.dtype == object:
            return ["objects", array.shape, *map(self.encode, array.ravel())]
        # The last digits of a product depend on how its factors lie in memory.
        order = "F" if array.ndim > 1 and array.strides[0] < array.strides[-1] else "C"
        return ["array", array.dtype.str, array.shape, order, self._blob(array.tobytes(order))]  # type: ignore[arg-type]

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(each) for name, each in fields.items()}

    def _object(self, value: Any) -> list[Any]:
        """Return the node for anything that is neither a plain value nor a container."""
        cls = type(value)
        if isinstance(value, nn.Module) and (
            value._forward_hooks or value._forward_pre_hooks or is_parametrized(value)
        ):
            raise ValueError(
                f"{cls.__name__} has hooks or parametrizations, which cannot be saved."
            )
        if isinstance(value, Part):
            return self._part(value)
        if isinstance(value, Tensor):
            array = self._array(value.detach().cpu().numpy())
            return ["tensor", array, isinstance(value, nn.Parameter), value.requires_grad]
        if isinstance(value, nn.Module):
            return self._module(value)
        if cls is FrozenEstimator:
            return ["frozen", self.encode(value.estimator)]
        if cls is np.random.RandomState:
            return ["random_state", self.encode(value.get_state())]
        if hasattr(value, "split") and vars(model_selection).get(cls.__name__) is cls:
            names = inspect.signature(cls).parameters
            if all(hasattr(value, name) for name in names):
                settings = {name: getattr(value, name) for name in names}
                return ["splitter", cls.__name__, self._fields(settings)]
        for stand_in in StandIn.__subclasses__():
            if part := stand_in.for_value(value):
                return self._part(part)
        return self._by_skops(value)

    def _part(self, part: Part) -> list[Any]:
        kind = self._kinds.get(type(part)) or self._foreign(type(part))
        return ["part", kind, self._fields(part.to_state())]

    def _foreign(self, cls: type) -> str:
        """Note that a reader must trust the class, and return its name."""
        self.foreign.add(dotted_name(cls))
        return dotted_name(cls)

    def _module(self, module: nn.Module) -> list[Any]:
        name = f"torch.nn.{type(module).__name__}"
        if torch_layer(name) is not type(module):
            name = self._foreign(type(module))
        fields = {
            key: each
            for key, each in module.__getstate__().items()
            if key not in _BASE_MODULE_ATTRIBUTES
        }
        parts = fields, module._parameters, module._buffers, module._modules
        return ["module", name, module.training, *map(self._fields, parts)]

    def _by_skops(self, value: Any) -> list[Any]:
        """Return the node for another library's object, after checking that it can be loaded."""
        import skops.io  # slow, and seldom needed

        try:
            content = skops.io.dumps(value)
        except TypeError as error:
            raise ValueError(
                f"{value!r} cannot be saved. Set that parameter to a plain value."
            ) from error
        untrusted = skops.io.get_untrusted_types(data=content)
        names = [each for each in untrusted if not is_harmless(each)]
        if unnamed := [each for each in names if "<" in each]:
            raise ValueError(
                f"{value!r} cannot be saved, since {unnamed[0]} has no name to be found by. Define "
                "it at the top level of a module."
            )
        try:
            skops.io.loads(content, trusted=untrusted)
        except Exception as error:
            raise ValueError(f"{value!r} cannot be saved, as it could not be loaded.") from error
        self.foreign.update(names)
        return ["skops", self._blob(content)]
