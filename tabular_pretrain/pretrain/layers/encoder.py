"""The encoder, which is the network that is kept after pretraining."""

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

# What the parameter `encoder` takes: a module, or a function from the input width to one.
EncoderLike = nn.Module | Callable[[int], nn.Module]


class MLP(Part, nn.Sequential, kind="mlp"):
    """The default encoder. Smooth activations give a linear head better features than ReLU."""

    @classmethod
    def from_sizes(cls, n_inputs: int, sizes: Sequence[int]) -> "MLP":
        """Return an MLP with a linear layer and a SiLU for each of `sizes`."""
        widths = pairwise([n_inputs, *map(int, sizes)])
        return cls(*(nn.Sequential(nn.Linear(*pair), nn.SiLU()) for pair in widths))

    def to_state(self) -> State:
        return {"layers": list(self)}

    @classmethod
    def from_state(cls, state: State) -> "MLP":
        return cls(*state["layers"])


class RowEncoder(ModulePart, kind="row_encoder"):
    """The input encoding and the encoder together, which map encoded rows to embeddings.

    `inputs` expands encoded rows, (n, n_slots), to (n, n_units), and `encoder` maps those to (n,
    n_outputs).
    """

    inputs: Annotated[InputEncoding, Key("inputs")]
    encoder: Annotated[nn.Module, Key("encoder")]
    n_outputs: Annotated[int, Key("n_outputs")]

    def __init__(
        self, inputs: InputEncoding, encoder: EncoderLike | None, hidden_layer_sizes: Sequence[int]
    ) -> None:
        super().__init__()
        self.inputs = inputs
        if encoder is None:
            self.encoder = MLP.from_sizes(inputs.n_units, hidden_layer_sizes)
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
        """Return the embedding of categories, or an identity, followed by each layer.

        A user's encoder counts as one layer.
        """
        if not isinstance(self.encoder, MLP):
            return [nn.Identity(), self.encoder]
        layers = list(self.encoder)
        return [nn.Identity(), *layers] if isinstance(layers[0], nn.Sequential) else layers

    def split_after_first_linear(self) -> tuple[nn.Module, nn.Module]:
        """Return the encoder's two halves, so that terms can be added to its first linear map.

        A user's encoder cannot be split, so it is the second part and an identity is the first.
        """
        if not isinstance(self.encoder, MLP):
            return nn.Identity(), self.encoder
        embedding, first, *rest = self.stages()
        product, activation = first.children()
        return nn.Sequential(embedding, product), nn.Sequential(activation, *rest)

    def layers(self, units: Tensor) -> list[Tensor]:
        """Return the output of each layer for the inputs `units`, (n, n_units)."""
        return list(accumulate(self.stages(), lambda x, stage: stage(x), initial=units))[2:]


def has_only_default_layers(encoder: nn.Module) -> bool:
    """Return whether the encoder is one that this library builds, with no code of the user's."""
    default = (MLP, CategoryEmbedding, nn.ParameterList, nn.Sequential, nn.Linear, nn.SiLU)
    return type(encoder) is MLP and all(type(each) in default for each in encoder.modules())


def savable(encoder: EncoderLike | None, built: RowEncoder | None) -> EncoderLike | None:
    """Return what to save as the parameter `encoder`.

    A function cannot be saved, nor can a module whose lazy layers have no shapes yet. The module
    that was built from it is saved in its place.
    """
    is_whole = isinstance(encoder, nn.Module) and not any(map(is_lazy, encoder.parameters()))
    if encoder is None or is_whole:
        return encoder
    return None if built is None else built.encoder


def _output_width(encoder: object, n_inputs: int) -> int:
    """Return the width of the encoder's output. Running it also gives lazy layers their shapes."""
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


def embedding_size(n_levels: int) -> int:
    """Return the width of a category's embedding, by fastai's rule of thumb."""
    return min(600, round(1.6 * n_levels**0.56))


class CategoryEmbedding(ModulePart, kind="category_embedding"):
    """A layer that passes numbers on, and maps each category's one-hot units to a learned vector.

    The one-hot units come last among the inputs, and `level_counts` gives their widths.
    """

    widths: Annotated[list[int], Key("widths")]
    n_outputs: Annotated[int, Key("n_outputs")]
    tables: Annotated[nn.ParameterList, Key("tables")]

    def __init__(self, n_inputs: int, level_counts: Sequence[int]) -> None:
        super().__init__()
        sizes = [embedding_size(n_levels) for n_levels in level_counts]
        self.widths = [n_inputs - sum(level_counts), *level_counts]
        self.n_outputs = self.widths[0] + sum(sizes)
        self.tables = nn.ParameterList(
            nn.init.orthogonal_(torch.empty(n_levels, size), gain=max(n_levels / size, 1) ** 0.5)
            for n_levels, size in zip(level_counts, sizes, strict=True)
        )

    def forward(self, units: Tensor) -> Tensor:
        """Map inputs, (n, n_inputs), to (n, n_outputs)."""
        if not self.tables:
            return units
        numbers, *blocks = units.split(self.widths, dim=1)
        vectors = [block @ table for block, table in zip(blocks, self.tables, strict=True)]
        return torch.cat([numbers.to(vectors[0].dtype), *vectors], dim=1)


def embedded_mlp(level_counts: Sequence[int], sizes: Sequence[int], n_inputs: int) -> MLP:
    """Return the default encoder with a `CategoryEmbedding` in front."""
    embedding = CategoryEmbedding(n_inputs, level_counts)
    return MLP(embedding, *MLP.from_sizes(embedding.n_outputs, sizes))
