"""Our torch modules in a file."""

from typing import Self

from torch import Tensor, nn

from ...support.parts import Part, State


class ModulePart(Part, nn.Module):
    @classmethod
    def from_state(cls, state: State) -> Self:
        module = object.__new__(cls)
        nn.Module.__init__(module)
        module.training = False
        for name, value in cls.attributes_in(state).items():
            if type(value) is Tensor:
                module.register_buffer(name, value)
            else:
                setattr(module, name, value)
        return module
