"""From a trained encoder to the columns that `transform` returns."""

from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from ...support.parts import Key
from .blocks import Clusters, Components, Inputs, Layer, Prototypes, Sources
from .encoder import RowEncoder
from .inputs import InputEncoding
from .part import ModulePart

# Each block's name, itself, and its share of the variance; None leaves its scale alone.
Plan = list[tuple[str, nn.Module, float | None]]

_FEWEST_TO_UNMIX = _MAX_UNMIXED = 32  # more would crowd out a narrow table's own columns


def total_variance(values: Tensor) -> float:
    """The scale that the default penalties of LogisticRegression and Ridge suit.

    It grows with the redundancy of the centred numbers, (n, width): 1 for uncorrelated columns,
    and k for k copies of one. Redundant tables tend to bear a weaker penalty.
    """
    exact = values.cpu().double()
    squares = (exact.T @ exact).square()
    redundancy = float(squares.sum() / squares.trace()) if squares.any() else 1.0
    return 10 * redundancy**0.5


def trust_in_linear_paths(inputs: InputEncoding) -> float:
    """Among hundreds of numbers the faint directions are mostly noise, and too many to fit."""
    return min(1.0, 128 / max(inputs.n_values, 1))


def _plan_for_a_linear_head(
    inputs: InputEncoding, units: Tensor, layers: list[Tensor], head: nn.Module
) -> Plan:
    """A frozen embedding drops directions of small variance, so linear paths run beside it."""

    def share_of_columns(sources: Tensor) -> float:
        return len(sources.unique()) / inputs.n_columns

    # A number with no bins is already whole in the components.
    is_expanded = torch.isin(inputs.sources, inputs.sources[inputs.n_values :])
    trust = trust_in_linear_paths(inputs)
    plan: Plan = [
        ("inputs", Inputs(is_expanded), share_of_columns(inputs.sources[is_expanded])),
        (
            "component",
            Components(units[:, : inputs.n_values], power=0.9 * trust**0.5),
            1.5 * trust * share_of_columns(inputs.sources[: inputs.n_values]),
        ),
        ("cluster", Clusters(units, ~inputs.is_bin), 0.4),
        ("prototype", Prototypes(layers[-1], head), 0.2),
    ]
    embedding = Layer(-1, unit_length=layers[-1].shape[1] > 1)
    if len(layers) == 1:
        return [*plan, ("embedding", embedding, 1.2)]
    return [*plan, ("hidden", Layer(-2), 0.6), ("embedding", embedding, 0.6)]


def _plan_for_trees(inputs: InputEncoding, units: Tensor, layers: list[Tensor]) -> Plan:
    """The columns themselves and few others: a whole embedding would crowd them out."""
    plan: Plan = [("inputs", Inputs(~inputs.is_bin), None)]
    if inputs.n_values >= _FEWEST_TO_UNMIX:
        numbers = Inputs(torch.arange(inputs.n_units, device=units.device) < inputs.n_values)
        plan.append(("component", Sources(numbers, numbers(units, layers), _MAX_UNMIXED), None))
    embedding = Layer(-1, unit_length=layers[-1].shape[1] > 1)
    n_sources = min(max(inputs.n_columns // 8, 2), 16)
    return [*plan, ("embedding", Sources(embedding, embedding(units, layers), n_sources), None)]


class Features(ModulePart, kind="features"):
    """Blocks of features side by side, centred and weighted on a sample of the pretraining rows.

    `head` maps embeddings to the space in which the pretext task compared them.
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
        plan: Plan = [("embedding", Layer(-1), 1.0)]
        if passthrough == "auto":
            plan = _plan_for_a_linear_head(inputs, units, layers, head)
        elif passthrough:
            plan = _plan_for_trees(inputs, units, layers)

        self.blocks = nn.ModuleList(block for _, block, _ in plan)
        self.names, self.kinds = [], []
        total_share = sum(share or 0 for _, _, share in plan)
        total = total_variance(units[:, : inputs.n_values])
        centers, scales = [], []
        for label, block, share in plan:
            output = block(units, layers)
            centers.append(output.mean(0))
            variance, scale = float((output - centers[-1]).square().mean(0).sum()), 1.0
            if share and variance > 1e-12:
                scale = (total * share / total_share / variance) ** 0.5
            scales.append(torch.full_like(centers[-1], scale))
            self.kinds += [label] * output.shape[1]
            if isinstance(block, Inputs):
                self.names += [inputs.names[position] for position in block.positions.tolist()]
            else:
                self.names += [f"{label}{position}" for position in range(output.shape[1])]
        self.register_buffer("center", torch.cat(centers))
        self.register_buffer("scale", torch.cat(scales))

    def forward(self, encoder: RowEncoder, rows: Tensor) -> Tensor:
        """(n, n_slots) -> (n, len(names))"""
        units = encoder.inputs(rows)
        layers = encoder.layers(units)
        outputs = torch.cat([block(units, layers) for block in self.blocks], dim=1)
        return outputs.sub_(self.center).mul_(self.scale)

    def to_plain_columns(self, inputs: InputEncoding) -> np.ndarray:
        """A factor for each feature, which leaves the levels, the text, and the numbers rotated.

        Whitening is undone, since among many noisy sensors it mostly blows up the noise.
        """
        factors = torch.zeros_like(self.scale)
        for block in self.blocks:
            if isinstance(block, Inputs):
                is_plain = (block.positions >= inputs.n_values) & ~inputs.is_bin.cpu()[
                    block.positions
                ]
                factors[np.equal(self.kinds, "inputs")] = is_plain.float()
            elif isinstance(block, Components):
                factors[np.equal(self.kinds, "component")] = 1 / block.axes.norm(dim=0)
        return (factors / self.scale).numpy()


class TwoStageFeatures(ModulePart, kind="two_stage_features"):
    """The label-free features of a pretrained encoder, then the embedding of a supervised one."""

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


class EmphasizedFeatures(ModulePart, kind="emphasized_features"):
    """Other features, each times a factor that the labels chose."""

    plain: Annotated[Features | TwoStageFeatures, Key("plain")]
    factors: Annotated[Tensor, Key("factors")]

    def __init__(self, plain: Features | TwoStageFeatures, factors: Tensor) -> None:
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
