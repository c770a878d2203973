"""What turns an encoder into a predictor."""

from typing import Annotated, Self

import numpy as np
import torch
from torch import Tensor, nn

from ..pretrain.layers.blocks import ComponentsBlock
from ..pretrain.layers.encoder import RowEncoder
from ..pretrain.layers.features import trust_in_linear_paths
from ..pretrain.layers.inputs import InputEncoding
from ..pretrain.layers.part import ModulePart
from ..support.parts import Key, State

_BLOCK_DEVIATIONS = (5.0, 2.0, 5.0)  # of the embedding, the inputs and their components
_GAIN_OF_CUTS = 3.0  # their weights start from nothing, and so learn faster
_NARROW = 20  # columns; among more, a mask says less of a row, and would serve to memorise it


def _deviation(block: Tensor) -> float:
    return float((block - block.mean(0)).square().mean(0).sum().sqrt())


class Cuts(ModulePart, kind="cuts"):
    """Whether some numbers lie above thresholds. A smooth network could only blur such a jump."""

    positions: Annotated[Tensor, Key("positions")]
    thresholds: Annotated[Tensor, Key("thresholds")]
    mean: Annotated[Tensor, Key("mean")]
    to_hidden: Annotated[nn.Linear, Key("to_hidden")]  # through which the encoder reads them

    def __init__(
        self, positions: np.ndarray, thresholds: np.ndarray, units: Tensor, width: int
    ) -> None:
        super().__init__()
        self.register_buffer("positions", torch.tensor(positions, dtype=torch.long))
        self.register_buffer("thresholds", torch.tensor(thresholds, dtype=torch.float32))
        self.register_buffer("mean", (units[:, self.positions] > self.thresholds).float().mean(0))
        self.to_hidden = nn.Linear(len(positions), width, bias=False)
        nn.init.zeros_(self.to_hidden.weight)

    def forward(self, units: Tensor) -> Tensor:
        is_above = units.index_select(1, self.positions) > self.thresholds
        return _GAIN_OF_CUTS * (is_above.to(units.dtype) - self.mean)


class GapInputs(ModulePart, kind="gap_inputs"):
    """How the encoder learns which cells of a row are guesses."""

    is_level: Annotated[Tensor, Key("is_level")]  # of each unit
    to_hidden: Annotated[nn.Linear, Key("to_hidden")]
    gain: Annotated[float, Key("gain")]

    def __init__(self, inputs: InputEncoding, width: int) -> None:
        super().__init__()
        is_level = torch.arange(inputs.n_units) >= inputs.n_continuous
        self.register_buffer("is_level", is_level.float())
        self.gain = min(1.0, _NARROW / inputs.n_columns)
        self.to_hidden = nn.Linear(inputs.n_columns, width, bias=False)
        nn.init.zeros_(self.to_hidden.weight)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.to_hidden(self.gain * hidden)

    def without_levels(self, inputs: InputEncoding, units: Tensor, hidden: Tensor) -> Tensor:
        """A hidden category has no guess, so it takes each level by its share."""
        if inputs.n_continuous == inputs.n_units:
            return units
        return units * (1 - inputs.spread(hidden) * self.is_level)


class StudentHead(ModulePart, kind="student_head"):
    """A learned scale for each source column before the encoder, and a linear layer after it.

    The layer also reads the inputs and their whitened components, since an encoder is slow to
    learn a faint linear direction.
    """

    log_scales: Annotated[nn.Parameter, Key("log_scales")]
    components: Annotated[ComponentsBlock, Key("components")]
    output: Annotated[nn.Linear, Key("output")]
    center: Annotated[Tensor, Key("center")]
    scale: Annotated[Tensor, Key("scale")]
    cuts: Annotated[Cuts | None, Key("cuts")]
    gaps: Annotated[GapInputs | None, Key("gaps")]

    @torch.no_grad()
    def __init__(
        self,
        encoder: RowEncoder,
        sample: Tensor,
        n_outputs: int,
        cuts: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        super().__init__()
        inputs = encoder.eval().inputs
        units, trust = inputs(sample), trust_in_linear_paths(inputs)
        self.log_scales = nn.Parameter(torch.zeros(1, inputs.n_columns))
        # Among hundreds of numbers they cost as much as a layer, and are mostly noise.
        n_whitened = inputs.n_values if trust > 0.5 else 0
        self.components = ComponentsBlock(units[:, :n_whitened], power=0.9 * trust**0.5)
        blocks = [encoder.encoder(units), units, self.components(units, [])]
        scales = [
            torch.full(block.shape[1:], wanted / max(_deviation(block), 1e-3))
            for block, wanted in zip(blocks, _BLOCK_DEVIATIONS, strict=True)
        ]
        width = encoder.around_first_product()[0](units[:2]).shape[1]
        self.cuts, self.gaps = None, GapInputs(inputs, width)
        if cuts is not None and len(cuts[0]):
            self.cuts = Cuts(*cuts, units, width)
            blocks.append(self.cuts(units))
            scales.append(torch.ones(blocks[-1].shape[1]))
        self.register_buffer("center", torch.cat(blocks, dim=1).mean(0))
        self.register_buffer("scale", torch.cat(scales))
        self.output = nn.Linear(len(self.scale), n_outputs)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return super().from_state({"cuts": None, "gaps": None} | state)

    def blocks(
        self, encoder: RowEncoder, units: Tensor, hidden: Tensor, corrupted: Tensor | None = None
    ) -> Tensor:
        """What the linear layer reads. The components, too faint to corrupt, come from `units`."""
        shown = units if corrupted is None else corrupted
        if self.gaps is not None:
            shown = self.gaps.without_levels(encoder.inputs, shown, hidden)
        before, after = encoder.around_first_product()
        product, jumps = before(shown * encoder.inputs.spread(self.log_scales.exp())), []
        if self.cuts is not None:
            jumps = [self.cuts(shown)]
            product = product + self.cuts.to_hidden(jumps[0])
        if self.gaps is not None:
            product = product + self.gaps(hidden)
        embedding = after(product)
        with torch.autocast(units.device.type, enabled=False):
            components = self.components(units, [])
            return torch.cat([embedding.to(units.dtype), shown, components, *jumps], dim=1)

    def forward(
        self, encoder: RowEncoder, units: Tensor, hidden: Tensor, corrupted: Tensor | None = None
    ) -> Tensor:
        """(n, n_units) and (n, n_columns) -> (n, n_outputs)"""
        blocks = self.blocks(encoder, units, hidden, corrupted)
        with torch.autocast(units.device.type, enabled=False):  # a quantity needs its digits
            weight = self.output.weight * self.scale
            return torch.addmm(self.output.bias - weight @ self.center, blocks, weight.T)
