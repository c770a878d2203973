"""The base class of torch modules that can be saved in a model file."""

from typing import Self

from torch import Tensor, nn

from ...support.parts import Part, State


class ModulePart(Part, nn.Module):
    """A torch module that is saved by its keyed attributes, and loads in evaluation mode."""

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild the module without its constructor. Plain tensors become buffers again."""
        module = object.__new__(cls)
        nn.Module.__init__(module)
        module.training = False
        for name, value in cls.attributes_in(state).items():
            if type(value) is Tensor:
                module.register_buffer(name, value)
            else:
                setattr(module, name, value)
        return module
