"""Where skorch's conventions differ from scikit-learn's, the nets follow scikit-learn."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from sklearn.base import BaseEstimator
from skorch import NeuralNet

from ..layers.hardware import Trained, is_usable, on_cpu, resolve_device


class ExplicitNet(NeuralNet):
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
        # skorch takes any torch module for one to train. `encoder` is only a template.
        setter = object.__setattr__ if name == "encoder" else NeuralNet.__setattr__
        setter(self, name, value)

    @contextmanager
    def _device_resolved(self) -> Iterator[None]:
        """skorch hands `device` straight to torch."""
        asked = self.device
        self.device = self.device_ = resolve_device(asked)
        try:
            yield
        finally:
            self.device = asked

    def move_to(self, device: str) -> None:
        """Move the trained weights, which `set_params(device=)` does not."""
        before, self.device_ = self.device_, resolve_device(device)
        if self.device_ != before:
            for name in self._modules:
                getattr(self, f"{name}_").to(self.device_)
            self.optimizer_.load_state_dict(self.optimizer_.state_dict())  # it follows the weights

    def load_params(self, *args: Any, **kwargs: object) -> None:
        with self._device_resolved():
            super().load_params(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        """All on the CPU. skorch would miss `encoder`, and hide the modules from cloudpickle."""
        state = vars(self)
        return state | on_cpu({key: state[key] for key in state if isinstance(state[key], Trained)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Back on its device, if this machine has that."""
        self.__dict__.update(state)
        if self.initialized_:
            self.device_ = "cpu"
            if is_usable(state["device_"]):
                self.move_to(state["device_"])

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return BaseEstimator.__repr__(self, N_CHAR_MAX)
