"""Turning the JSON tree back into an estimator, without calling anything that the file chooses."""

import datetime
import pkgutil
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn import model_selection
from sklearn.frozen import FrozenEstimator
from torch import nn

from ..support.parts import KINDS, NewerFileError, Part, State
from .trust import dotted_name, is_harmless, torch_layer


class UntrustedError(ValueError):
    """The error for a file that holds types which the caller has not named as trusted."""


class TreeReader:
    """The state of one load. Each type of node has a method `_read_<type>`.

    `blob` returns the bytes of a member of the zip by its number. `upgrade` brings the kind and the
    state of a part up to today's format.
    """

    def __init__(
        self,
        blob: Callable[..., bytes],
        trusted: Iterable[Any],
        upgrade: Callable[[str, State], tuple[str | None, State]],
    ) -> None:
        self._blob, self._upgrade = blob, upgrade
        self._trusted = {dotted_name(each): each for each in trusted}
        self._shared: dict[int, Any] = {}

    def check_trust(self, names: Iterable[str]) -> None:
        """Raise `UntrustedError` unless the caller has named all of these types."""
        if unknown := [name for name in names if name not in self._trusted]:
            raise UntrustedError(
                f"The file holds types from outside the library: {unknown}. Their code would run. "
                "If you know them, list them in load(path, trusted=[...])."
            )

    def decode(self, node: Any) -> Any:
        """Return the value that a node stands for."""
        return getattr(self, f"_read_{node[0]}")(*node[1:]) if isinstance(node, list) else node

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(node) for name, node in fields.items()}

    def _read_first(self, number: int, node: Any) -> Any:
        if number not in self._shared:
            self._shared[number] = self.decode(node)
        return self._shared[number]

    def _read_again(self, number: int) -> Any:
        return self._shared[number]

    def _read_list(self, *items: Any) -> list[Any]:
        return [self.decode(item) for item in items]

    def _read_tuple(self, *items: Any) -> tuple[Any, ...]:
        return tuple(self._read_list(*items))

    def _read_dict(self, *pairs: Any) -> dict[Any, Any]:
        return {self.decode(key): self.decode(value) for key, value in pairs}

    def _read_time(self, text: str) -> pd.Timestamp:
        return pd.Timestamp(text)

    def _read_date(self, text: str) -> datetime.date:
        return datetime.date.fromisoformat(text)

    def _read_interval(self, *parts: Any) -> pd.Interval:
        return pd.Interval(*self._read_list(*parts))

    def _read_array(self, dtype: str, shape: list[int], order: Any, number: int) -> np.ndarray:
        return np.frombuffer(self._blob(number), dtype).reshape(shape, order=order).copy(order)

    def _read_objects(self, shape: list[int], *items: Any) -> np.ndarray:
        return np.fromiter(map(self.decode, items), object, len(items)).reshape(shape)

    def _read_scalar(self, array: Any) -> Any:
        return self.decode(array)[()]

    def _read_series(self, values: Any, index: Any, name: Any) -> pd.Series:
        return pd.Series(self.decode(values), list(self.decode(index)), name=self.decode(name))

    def _read_tensor(self, array: Any, is_parameter: bool, requires_grad: bool) -> torch.Tensor:
        tensor = torch.from_numpy(self.decode(array)).clone()
        return nn.Parameter(tensor, requires_grad) if is_parameter else tensor

    def _read_module(self, name: str, training: bool, *parts: dict[str, Any]) -> nn.Module:
        cls: Any = torch_layer(name) or self._trusted_class(name)
        if not issubclass(cls, nn.Module):
            raise TypeError(f"{name} is no torch module")
        module = object.__new__(cls)
        state: dict[str, Any] = vars(nn.Module()) | {"training": training}
        places = state, state["_parameters"], state["_buffers"], state["_modules"]
        for place, fields in zip(places, parts, strict=True):
            place.update(self._fields(fields))
        module.__setstate__(state)  # where torch brings its older layers up to date
        return module

    def _trusted_class(self, name: str) -> Any:
        self.check_trust([name])
        given = self._trusted[name]
        return pkgutil.resolve_name(name) if isinstance(given, str) else given

    def _read_part(self, saved_kind: str, nodes: dict[str, Any]) -> Any:
        kind, state = self._upgrade(saved_kind, self._fields(nodes))
        if kind is None:  # today's format has no such part, and its owner takes it apart
            return state
        cls = self._trusted_class(kind) if "." in kind else KINDS.get(kind)
        if cls is None:
            raise NewerFileError(f"a part of the kind {kind!r}")
        if not issubclass(cls, Part):
            raise TypeError(f"{kind} is no subclass of ours")
        return cls.from_state(state)

    def _read_dtype(self, name: str) -> torch.dtype:
        dtypes = {key: each for key, each in vars(torch).items() if isinstance(each, torch.dtype)}
        return dtypes[name]

    def _read_random_state(self, state: Any) -> np.random.RandomState:
        generator = np.random.RandomState(0)
        generator.set_state(self.decode(state))
        return generator

    def _read_splitter(self, name: str, parameters: dict[str, Any]) -> Any:
        cls = vars(model_selection)[name]
        if not (isinstance(cls, type) and hasattr(cls, "split")):
            raise TypeError(f"{name} is no splitter")
        return cls(**self._fields(parameters))

    def _read_frozen(self, estimator: Any) -> FrozenEstimator:
        return FrozenEstimator(self.decode(estimator))

    def _read_skops(self, number: int) -> Any:
        import skops.io  # slow, and seldom needed

        content = self._blob(number, is_zip=True)
        names = skops.io.get_untrusted_types(data=content)
        self.check_trust(name for name in names if not is_harmless(name))
        return skops.io.loads(content, trusted=names)
