"""The modules that turn a trained encoder into the columns that `transform` returns."""

from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from ...support.parts import Key
from .blocks import (
    ClustersBlock,
    ComponentsBlock,
    IndependentComponentsBlock,
    InputsBlock,
    LayerBlock,
    PrototypesBlock,
)
from .encoder import RowEncoder
from .estimates import Estimates
from .inputs import InputEncoding
from .part import ModulePart

# For each block: its name, its module, and its share of the variance, or None to keep its scale.
WeightedBlocks = list[tuple[str, nn.Module, float | None]]

# The independent components that trees are given. A table with fewer numeric columns than this gets
# none, since they would crowd out its own columns.
_N_INDEPENDENT_COMPONENTS = 32


def total_variance(values: Tensor) -> float:
    """Return the total variance of features that suits the default penalties of linear models.

    It grows with the redundancy of the centred numeric inputs `values`, (n, width), which is 1 for
    uncorrelated columns and k for k copies of one. Redundant tables tend to bear a weaker penalty.
    """
    exact = values.cpu().double()
    squares = (exact.T @ exact).square()
    redundancy = float(squares.sum() / squares.trace()) if squares.any() else 1.0
    return 10 * redundancy**0.5


def trust_in_linear_paths(inputs: InputEncoding) -> float:
    """Return a weight from 0 to 1 for the features that are linear in the numeric inputs.

    It falls on wide tables, whose faint directions are mostly noise, and too many to fit.
    """
    return min(1.0, 128 / max(inputs.n_values, 1))


def _blocks_for_a_linear_model(
    inputs: InputEncoding, units: Tensor, layers: list[Tensor], head: nn.Module
) -> WeightedBlocks:
    """Return the blocks for `passthrough="auto"`.

    A frozen embedding drops directions of small variance, so linear features go beside it.
    """

    def share_of_columns(sources: Tensor) -> float:
        return len(sources.unique()) / inputs.n_columns

    # A numeric column without bins is left out here, since the components already hold all of it.
    is_expanded = torch.isin(inputs.sources, inputs.sources[inputs.n_values :])
    trust = trust_in_linear_paths(inputs)
    blocks: WeightedBlocks = [
        ("inputs", InputsBlock(is_expanded), share_of_columns(inputs.sources[is_expanded])),
        (
            "component",
            ComponentsBlock(units[:, : inputs.n_values], power=0.9 * trust**0.5),
            1.5 * trust * share_of_columns(inputs.sources[: inputs.n_values]),
        ),
        ("cluster", ClustersBlock(units, ~inputs.is_bin), 0.4),
        ("prototype", PrototypesBlock(layers[-1], head), 0.2),
    ]
    embedding = LayerBlock(-1, unit_length=layers[-1].shape[1] > 1)
    if len(layers) == 1:
        return [*blocks, ("embedding", embedding, 1.2)]
    return [*blocks, ("hidden", LayerBlock(-2), 0.6), ("embedding", embedding, 0.6)]


def _blocks_for_trees(inputs: InputEncoding, units: Tensor, layers: list[Tensor]) -> WeightedBlocks:
    """Return the blocks for `passthrough=True`: the columns themselves and a few components.

    A whole embedding would crowd out the columns.
    """
    blocks: WeightedBlocks = [("inputs", InputsBlock(~inputs.is_bin), None)]
    if inputs.n_values >= _N_INDEPENDENT_COMPONENTS:
        numbers = InputsBlock(torch.arange(inputs.n_units, device=units.device) < inputs.n_values)
        components = IndependentComponentsBlock(
            numbers, numbers(units, layers), _N_INDEPENDENT_COMPONENTS
        )
        blocks.append(("component", components, None))
    embedding = LayerBlock(-1, unit_length=layers[-1].shape[1] > 1)
    n_components = min(max(inputs.n_columns // 8, 2), 16)
    reduced = IndependentComponentsBlock(embedding, embedding(units, layers), n_components)
    return [*blocks, ("embedding", reduced, None)]


class Features(ModulePart, kind="features"):
    """Blocks of features side by side, centred and scaled on a sample of the pretraining rows.

    `sample` holds encoded rows, (n, n_slots). `head` maps embeddings to the space in which the
    pretext task compared them. `passthrough` chooses the blocks, as in the transformers.
    """

    blocks: Annotated[nn.ModuleList, Key("blocks")]
    names: Annotated[list[str], Key("names")]
    kinds: Annotated[list[str], Key("kinds")]  # for each column, the name of its block
    center: Annotated[Tensor, Key("center")]
    scale: Annotated[Tensor, Key("scale")]

    @torch.no_grad()
    def __init__(
        self, encoder: RowEncoder, head: nn.Module, sample: Tensor, passthrough: bool | str
    ) -> None:
        super().__init__()
        inputs = encoder.eval().inputs
        units = inputs(sample)
        layers = encoder.layers(units)
        blocks: WeightedBlocks = [("embedding", LayerBlock(-1), 1.0)]
        if passthrough == "auto":
            blocks = _blocks_for_a_linear_model(inputs, units, layers, head)
        elif passthrough:
            blocks = _blocks_for_trees(inputs, units, layers)

        self.blocks = nn.ModuleList(block for _, block, _ in blocks)
        self.names, self.kinds = [], []
        total_share = sum(share or 0 for _, _, share in blocks)
        total = total_variance(units[:, : inputs.n_values])
        centers, scales = [], []
        for label, block, share in blocks:
            output = block(units, layers)
            centers.append(output.mean(0))
            variance, scale = float((output - centers[-1]).square().mean(0).sum()), 1.0
            if share and variance > 1e-12:
                scale = (total * share / total_share / variance) ** 0.5
            scales.append(torch.full_like(centers[-1], scale))
            self.kinds += [label] * output.shape[1]
            if isinstance(block, InputsBlock):
                self.names += [inputs.names[position] for position in block.positions.tolist()]
            else:
                self.names += [f"{label}{position}" for position in range(output.shape[1])]
        self.register_buffer("center", torch.cat(centers))
        self.register_buffer("scale", torch.cat(scales))

    def forward(self, encoder: RowEncoder, rows: Tensor) -> Tensor:
        """Map encoded rows, (n, n_slots), to features, (n, len(names))."""
        units = encoder.inputs(rows)
        layers = encoder.layers(units)
        outputs = torch.cat([block(units, layers) for block in self.blocks], dim=1)
        return outputs.sub_(self.center).mul_(self.scale)

    def to_plain_columns(self, inputs: InputEncoding) -> np.ndarray:
        """Return a factor for each feature, such that the product holds only the plain inputs.

        What remains is the one-hot levels, the text, and a rotation of the numbers. Every other
        feature has the factor 0. Whitening is undone, since among many noisy columns it mostly
        blows up the noise.
        """
        factors = torch.zeros_like(self.scale)
        for block in self.blocks:
            if isinstance(block, InputsBlock):
                is_bin = inputs.is_bin.cpu()[block.positions]
                is_plain = (block.positions >= inputs.n_values) & ~is_bin
                factors[np.equal(self.kinds, "inputs")] = is_plain.float()
            elif isinstance(block, ComponentsBlock):
                factors[np.equal(self.kinds, "component")] = 1 / block.axes.norm(dim=0)
        return (factors / self.scale).numpy()


class TwoStageFeatures(ModulePart, kind="two_stage_features"):
    """The features of a pretrained encoder, followed by the embedding of one trained on labels."""

    pretrained: Annotated[RowEncoder, Key("pretrained")]
    label_free: Annotated[Features, Key("label_free")]
    supervised: Annotated[Features, Key("supervised")]
    supervised_share: Annotated[float, Key("supervised_share")]
    names: Annotated[list[str], Key("names")]
    kinds: Annotated[list[str], Key("kinds")]

    def __init__(self, pretrained: RowEncoder, label_free: Features, supervised: Features) -> None:
        super().__init__()
        self.pretrained, self.label_free, self.supervised = pretrained, label_free, supervised
        self.supervised_share = 0.6 - 0.4 * trust_in_linear_paths(pretrained.inputs)
        self.names = label_free.names + [f"supervised{i}" for i in range(len(supervised.names))]
        self.kinds = label_free.kinds + ["supervised"] * len(supervised.names)

    def forward(self, encoder: RowEncoder, rows: Tensor) -> Tensor:
        share = self.supervised_share
        label_free = self.label_free(self.pretrained, rows) * (1 - share) ** 0.5
        return torch.cat([label_free, self.supervised(encoder, rows) * share**0.5], 1)


class FeaturesWithEstimates(ModulePart, kind="features_with_estimates"):
    """Another module's features, followed by the estimates of the training-only columns."""

    plain: Annotated["AnyFeatures", Key("plain")]
    estimates: Annotated[Estimates, Key("estimates")]

    def __init__(self, plain: "AnyFeatures", estimates: Estimates) -> None:
        super().__init__()
        self.plain, self.estimates = plain, estimates

    @property
    def names(self) -> list[str]:
        return self.plain.names + self.estimates.names

    @property
    def kinds(self) -> list[str]:
        return self.plain.kinds + ["estimate"] * len(self.estimates.names)

    def forward(self, encoder: RowEncoder, rows: Tensor) -> Tensor:
        return torch.cat([self.plain(encoder, rows), self.estimates(rows)], dim=1)


class EmphasizedFeatures(ModulePart, kind="emphasized_features"):
    """Another module's features, each multiplied by a factor that was chosen with the labels."""

    plain: Annotated["AnyFeatures", Key("plain")]
    factors: Annotated[Tensor, Key("factors")]

    def __init__(self, plain: "AnyFeatures", factors: Tensor) -> None:
        super().__init__()
        self.plain = plain
        self.register_buffer("factors", factors)

    @property
    def names(self) -> list[str]:
        return self.plain.names

    @property
    def kinds(self) -> list[str]:
        return self.plain.kinds

    def forward(self, encoder: RowEncoder, rows: Tensor) -> Tensor:
        return self.plain(encoder, rows) * self.factors


AnyFeatures = Features | TwoStageFeatures | FeaturesWithEstimates | EmphasizedFeatures
