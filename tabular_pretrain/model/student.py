"""The layers that turn a pretrained encoder into a predictor."""

from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from ..pretrain.layers.blocks import ComponentsBlock
from ..pretrain.layers.devices import cpu_copy
from ..pretrain.layers.encoder import MLP, RowEncoder
from ..pretrain.layers.features import trust_in_linear_paths
from ..pretrain.layers.inputs import InputEncoding
from ..pretrain.layers.part import ModulePart
from ..support.parts import Key

# The output layer reads the embedding, the inputs and their components at these total deviations.
_BLOCK_DEVIATIONS = (5.0, 2.0, 5.0)
_THRESHOLD_GAIN = 3.0  # their weights start from zero, so they must learn faster than the others
# Among more columns, a mask says less about a row and would serve to memorise it, so it is damped.
_COLUMNS_FOR_A_FULL_MASK = 20


class ThresholdFeatures(ModulePart, kind="cuts"):
    """Whether some inputs lie above thresholds. A smooth network could only blur such a jump."""

    positions: Annotated[Tensor, Key("positions")]
    thresholds: Annotated[Tensor, Key("thresholds")]
    mean: Annotated[Tensor, Key("mean")]
    to_hidden: Annotated[nn.Linear, Key("to_hidden")]  # adds them to the encoder's first layer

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
        """Map the inputs, (n, n_units), to a centred indicator for each threshold."""
        is_above = units.index_select(1, self.positions) > self.thresholds
        return _THRESHOLD_GAIN * (is_above.to(units.dtype) - self.mean)


class MaskInput(ModulePart, kind="gap_inputs"):
    """Tells the encoder's first layer which cells of a row are imputed."""

    is_level: Annotated[Tensor, Key("is_level")]  # 1 for each unit that is a one-hot level
    to_hidden: Annotated[nn.Linear, Key("to_hidden")]
    gain: Annotated[float, Key("gain")]

    def __init__(self, inputs: InputEncoding, width: int) -> None:
        super().__init__()
        is_level = torch.arange(inputs.n_units) >= inputs.n_continuous
        self.register_buffer("is_level", is_level.float())
        self.gain = min(1.0, _COLUMNS_FOR_A_FULL_MASK / inputs.n_columns)
        self.to_hidden = nn.Linear(inputs.n_columns, width, bias=False)
        nn.init.zeros_(self.to_hidden.weight)

    def forward(self, mask: Tensor) -> Tensor:
        """Map the mask, (n, n_columns), to what it adds to the first layer."""
        return self.to_hidden(self.gain * mask)

    def without_levels(self, inputs: InputEncoding, units: Tensor, mask: Tensor) -> Tensor:
        """Set the units of masked categories to 0, which is each level's mean share."""
        if inputs.n_continuous == inputs.n_units:
            return units
        return units * (1 - inputs.spread(mask) * self.is_level)


class StudentHead(ModulePart, kind="student_head"):
    """A learned scale for each column before the encoder, and a linear output layer after it.

    The output layer also reads the inputs and their whitened components, since an encoder is slow
    to learn a faint linear direction.
    """

    log_scales: Annotated[nn.Parameter, Key("log_scales")]
    components: Annotated[ComponentsBlock, Key("components")]
    output: Annotated[nn.Linear, Key("output")]
    center: Annotated[Tensor, Key("center")]
    scale: Annotated[Tensor, Key("scale")]
    thresholds: Annotated[ThresholdFeatures | None, Key("cuts")]
    mask_input: Annotated[MaskInput | None, Key("gaps")]

    @torch.no_grad()
    def __init__(
        self,
        encoder: RowEncoder,
        sample: Tensor,
        n_outputs: int,
        thresholds: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """Scale the head on the encoded rows `sample`. `thresholds` are units and their values."""
        super().__init__()
        inputs = encoder.eval().inputs
        units, trust = inputs(sample), trust_in_linear_paths(inputs)
        self.log_scales = nn.Parameter(torch.zeros(1, inputs.n_columns))
        # Among hundreds of numbers, the components cost as much as a layer and are mostly noise.
        n_whitened = inputs.n_values if trust > 0.5 else 0
        self.components = ComponentsBlock(units[:, :n_whitened], power=0.9 * trust**0.5)
        blocks = [encoder.encoder(units), units, self.components(units, [])]
        scales = [
            torch.full(block.shape[1:], wanted / max(_total_deviation(block), 1e-3))
            for block, wanted in zip(blocks, _BLOCK_DEVIATIONS, strict=True)
        ]
        width = encoder.split_after_first_linear()[0](units[:2]).shape[1]
        self.thresholds, self.mask_input = None, MaskInput(inputs, width)
        if thresholds is not None and len(thresholds[0]):
            self.thresholds = ThresholdFeatures(*thresholds, units, width)
            blocks.append(self.thresholds(units))
            scales.append(torch.ones(blocks[-1].shape[1]))
        self.register_buffer("center", torch.cat(blocks, dim=1).mean(0))
        self.register_buffer("scale", torch.cat(scales))
        self.output = nn.Linear(len(self.scale), n_outputs)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def features(
        self, encoder: RowEncoder, units: Tensor, mask: Tensor, corrupted: Tensor | None = None
    ) -> Tensor:
        """Return what the output layer reads, before it is centred and scaled.

        `corrupted` takes the place of `units`, except in the components. Those are faint
        directions, which any corruption would swamp.
        """
        shown = units if corrupted is None else corrupted
        if self.mask_input is not None:
            shown = self.mask_input.without_levels(encoder.inputs, shown, mask)
        first_layer, other_layers = encoder.split_after_first_linear()
        hidden, jumps = first_layer(shown * encoder.inputs.spread(self.log_scales.exp())), []
        if self.thresholds is not None:
            jumps = [self.thresholds(shown)]
            hidden = hidden + self.thresholds.to_hidden(jumps[0])
        if self.mask_input is not None:
            hidden = hidden + self.mask_input(mask)
        embedding = other_layers(hidden)
        with torch.autocast(units.device.type, enabled=False):
            components = self.components(units, [])
            return torch.cat([embedding.to(units.dtype), shown, components, *jumps], dim=1)

    def forward(
        self, encoder: RowEncoder, units: Tensor, mask: Tensor, corrupted: Tensor | None = None
    ) -> Tensor:
        """Map the inputs, (n, n_units), and their mask, (n, n_columns), to raw scores."""
        features = self.features(encoder, units, mask, corrupted)
        with torch.autocast(units.device.type, enabled=False):  # a quantity needs all its digits
            weight = self.output.weight * self.scale
            return torch.addmm(self.output.bias - weight @ self.center, features, weight.T)


class StudentScorer(nn.Module):
    """A copy of the fine-tuned encoder and its head, as the `scorer` of a `Network`.

    It runs in float64, because in float32 the last digit of a prediction would depend on the
    row's place in its batch. A user's own encoder may not allow that, and stays in float32.
    """

    def __init__(self, encoder: RowEncoder, head: StudentHead) -> None:
        super().__init__()
        self.encoder, self.head = cpu_copy(encoder), cpu_copy(head)
        if isinstance(encoder.encoder, MLP):
            self.double()

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        dtype = self.head.center.dtype
        return self.head(self.encoder, self.encoder.inputs(values.to(dtype)), mask.to(dtype))


def _total_deviation(block: Tensor) -> float:
    return float((block - block.mean(0)).square().mean(0).sum().sqrt())
