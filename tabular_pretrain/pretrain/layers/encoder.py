"""The network that is kept after pretraining."""

import copy
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from ...support.parts import Key, Part, State
from .inputs import InputEncoding
from .part import ModulePart

Encoder = nn.Module | Callable[[int], nn.Module]


class MLP(Part, nn.Sequential, kind="mlp"):
    """The default encoder. Smooth activations give a linear head better features than ReLU."""

    @classmethod
    def of(cls, n_inputs: int, sizes: Sequence[int]) -> "MLP":
        widths = pairwise([n_inputs, *map(int, sizes)])
        return cls(*(nn.Sequential(nn.Linear(*pair), nn.SiLU()) for pair in widths))

    def to_state(self) -> State:
        return {"layers": list(self)}

    @classmethod
    def from_state(cls, state: State) -> "MLP":
        return cls(*state["layers"])


class RowEncoder(ModulePart, kind="row_encoder"):
    """Compact rows (n, n_slots) -> inputs (n, n_units) -> embedding (n, n_outputs)."""

    inputs: Annotated[InputEncoding, Key("inputs")]
    encoder: Annotated[nn.Module, Key("encoder")]
    n_outputs: Annotated[int, Key("n_outputs")]

    def __init__(
        self, inputs: InputEncoding, encoder: Encoder | None, hidden_layer_sizes: Sequence[int]
    ) -> None:
        super().__init__()
        self.inputs = inputs
        if encoder is None:
            self.encoder = MLP.of(inputs.n_units, hidden_layer_sizes)
        elif isinstance(encoder, nn.Module):
            self.encoder = copy.deepcopy(encoder).cpu()
        else:
            try:
                self.encoder = encoder(inputs.n_units)
            except TypeError as error:
                raise ValueError(
                    f"encoder must build a module from the input width alone, but {encoder!r} "
                    f"failed: {error}"
                ) from error
        self.n_outputs = _output_width(self.encoder, inputs.n_units)

    def forward(self, rows: Tensor) -> Tensor:
        return self.encoder(self.inputs(rows))

    def stages(self) -> list[nn.Module]:
        """The embedding of categories, if any, then each layer. A user's encoder is one layer."""
        if not isinstance(self.encoder, MLP):
            return [nn.Identity(), self.encoder]
        layers = list(self.encoder)
        return [nn.Identity(), *layers] if isinstance(layers[0], nn.Sequential) else layers

    def around_first_product(self) -> tuple[nn.Module, nn.Module]:
        """The encoder in two parts, between which more can be fed in. A user's is all second."""
        if not isinstance(self.encoder, MLP):
            return nn.Identity(), self.encoder
        embedding, first, *rest = self.stages()
        product, activation = first.children()
        return nn.Sequential(embedding, product), nn.Sequential(activation, *rest)

    def layers(self, units: Tensor) -> list[Tensor]:
        """Each layer's output."""
        return list(accumulate(self.stages(), lambda x, stage: stage(x), initial=units))[2:]


def savable(encoder: Encoder | None, built: RowEncoder | None) -> Encoder | None:
    """A function, or a module whose lazy layers await their shapes, gives way to what it built."""
    is_whole = isinstance(encoder, nn.Module) and not any(map(is_lazy, encoder.parameters()))
    if encoder is None or is_whole:
        return encoder
    return None if built is None else built.encoder


def _output_width(encoder: object, n_inputs: int) -> int:
    """Run two rows through, which also gives lazy layers their shapes."""
    needs = f"encoder must map a batch of shape (n, {n_inputs}) to one of shape (n, width)"
    if not isinstance(encoder, nn.Module):
        raise ValueError(f"encoder must give a torch module. Got {encoder!r} instead.")
    try:
        with torch.no_grad():
            output = encoder.eval()(torch.zeros(2, n_inputs))
    except RuntimeError as error:
        raise ValueError(
            f"{needs}, but failed: {error}. Begin it with torch.nn.LazyLinear, or pass a function "
            "that builds it from the input width."
        ) from error
    if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != 2:
        raise ValueError(f"{needs}, but gave {getattr(output, 'shape', type(output))} for n = 2.")
    return output.shape[1]
