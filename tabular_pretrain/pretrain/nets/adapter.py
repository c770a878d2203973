"""Making skorch follow scikit-learn's conventions, where the two differ."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import torch
from sklearn.base import BaseEstimator
from skorch import NeuralNet

from ..layers.devices import TorchComponent, is_usable, on_cpu, resolve_device


class SklearnStyleNet(NeuralNet):
    """A NeuralNet whose parameters are those of its signature, and whose device may be "auto"."""

    device: Any

    def get_params(self, deep: bool = True, **kwargs: Any) -> dict[str, Any]:
        # skorch lists every attribute, which `clone` would hand to a constructor without **kwargs.
        names = inspect.signature(type(self)).parameters
        return {
            key: value
            for key, value in super().get_params(deep=deep, **kwargs).items()
            if (key.partition("__")[0] if deep else key) in names
        }

    def set_params(self, **parameters: Any) -> Self:
        names = list(inspect.signature(type(self)).parameters)
        for key in parameters:
            if key not in names and not key.startswith("callbacks__"):
                raise ValueError(
                    f"Invalid parameter {key!r} for {type(self).__name__}. Valid parameters are: "
                    f"{sorted(names)}."
                )
        return super().set_params(**parameters)

    def __setattr__(self, name: str, value: Any) -> None:
        # skorch would train any torch module that is assigned, but `encoder` is only a template.
        setter = object.__setattr__ if name == "encoder" else NeuralNet.__setattr__
        setter(self, name, value)

    @contextmanager
    def _on_device(self, device: str | torch.device) -> Iterator[None]:
        """Put a resolved device in `self.device` for a block, since skorch hands that to torch."""
        asked = self.device
        self.device = self.device_ = resolve_device(device)
        try:
            yield
        finally:
            self.device = asked

    def move_to(self, device: str) -> None:
        """Move the trained weights to `device`, which `set_params(device=...)` does not do."""
        before, self.device_ = self.device_, resolve_device(device)
        if self.device_ != before:
            for name, value in vars(self).items():
                if name.endswith("_") and isinstance(value, torch.nn.Module):
                    value.to(self.device_)
            # Loading moves the optimiser's state to the device of the weights.
            self.optimizer_.load_state_dict(self.optimizer_.state_dict())

    def load_params(self, *args: Any, **kwargs: object) -> None:
        with self._on_device(self.device):
            super().load_params(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, with every tensor on the CPU.

        skorch's own method would miss `encoder`, and would hide the modules from cloudpickle.
        """
        state = vars(self)
        return state | on_cpu(
            {key: state[key] for key in state if isinstance(state[key], TorchComponent)}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled net, on the device of its fit if this machine has that device."""
        self.__dict__.update(state)
        if self.initialized_:
            self.device_ = "cpu"
            if is_usable(state["device_"]):
                self.move_to(state["device_"])

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return BaseEstimator.__repr__(self, N_CHAR_MAX)
